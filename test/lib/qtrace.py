"""Writes Android emulator traces."""
import os
import struct

FORK, CLONE, SWITCH, EXEC, MMAP, EXIT, KERNEL_THREAD, SYMBOL_ADD, SYMBOL_REMOVE, MUNMAP = range(1, 11)


def integer(value, signed=False):
    for size in range(1, 7):
        bits = 7 * size
        if -(2**bits) <= 2 * value < 2**bits if signed else value < 2**bits:
            return ((0xFF00 >> size - 1 & 0xFF) << 8 * size - 8 | value % 2**bits).to_bytes(size, "big")
    return b"\xfc" + (value % 2**64).to_bytes(8, "big")


def field(value):
    return integer(len(value)) + value.encode() if isinstance(value, str) else integer(value)


class Trace:
    """Each kind of record must be added in order of time."""

    def __init__(self, version=2):
        self.static = bytearray(struct.pack("<16xI68x16x", version))
        self.blocks = 1
        self.files = {name: bytearray() for name in ("bb", "exc", "pid", "method", "load", "store")}
        self.last = {}

    def delta(self, key, value, signed=False):
        moved, self.last[key] = value - self.last.get(key, 0), value
        return integer(moved, signed)

    def block(self, address, slots):
        """slots is a count or a list of instructions. Returns the block's number."""
        words = [0] * slots if isinstance(slots, int) else slots
        self.static += struct.pack(f"<QII{len(words)}I", self.blocks, address, len(words), *words)
        self.blocks += 1
        return self.blocks - 1

    def run(self, block, time, repeats=0, period=0):
        self.files["bb"] += (self.delta("block", block, True) + self.delta("bb", time) + integer(repeats) +
                             (integer(period) if repeats else b""))
        return self

    def cut(self, execution, slots):
        self.files["exc"] += b"\1\0" + self.delta("execution", execution) + b"\0\0\0" + integer(slots)
        return self

    def event(self, time, kind, *fields):
        self.files["pid"] += self.delta("pid", time) + b"".join(map(field, (kind, *fields)))
        return self

    def method(self, time, address, pid, kind):
        self.files["method"] += (self.delta("method", time) + self.delta("address", address, True) +
                                 self.delta("method pid", pid, True) + integer(kind))
        return self

    def access(self, name, time):
        self.files[name] += b"\4" + self.delta(name, time)
        return self

    def write(self, end, path="trace"):
        self.run(0, end)
        os.makedirs(path, exist_ok=True)
        ends = {"bb": 3, "exc": 7, "static": 0}
        for name, data in {**self.files, "static": self.static}.items():
            with open(f"{path}/qtrace.{name}", "wb") as out:
                out.write(data + bytes(ends.get(name, 2)))
