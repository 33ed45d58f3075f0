"""Writes gmon.out files, GNU and BSD."""
import struct


class Gmon:
    def __init__(self, bits=64, order="<", version=1):
        self.word, self.order = "Q" if bits == 64 else "I", order
        self.data = b"gmon" + self.pack("I12x", version)

    def pack(self, layout, *values):
        return struct.pack(self.order + layout.replace("W", self.word), *values)

    def histogram(self, low, high, bins, rate=100, unit=b"seconds"):
        self.data += self.pack(f"BWWII15sc{len(bins)}H", 0, low, high, len(bins), rate, unit, b"s", *bins)
        return self

    def arc(self, caller, callee, count):
        self.data += self.pack("BWWI", 1, caller, callee, count)
        return self

    def blocks(self, pairs):
        self.data += self.pack("BI", 2, len(pairs)) + b"".join(self.pack("WW", *p) for p in pairs)
        return self

    def bsd(self, low, high, bins, arcs, rate=None):
        """Replaces the contents. With no rate it is the oldest form."""
        extra = self.pack("II12x", 0x51879, rate) if rate else b""
        size = len(self.pack("WWI", 0, 0, 0)) + len(extra) + 2 * len(bins)
        self.data = self.pack("WWI", low, high, size) + extra + self.pack(f"{len(bins)}H", *bins)
        self.data += b"".join(self.pack("WWW", *arc) for arc in arcs)
        return self

    def write(self, path="gmon.out"):
        with open(path, "wb") as out:
            out.write(self.data)
