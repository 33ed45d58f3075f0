"""Writes perf's and OProfile's JIT dumps."""
import struct


class Dump:
    def __init__(self, oprofile=False, pid=7, padding=0, flags=0):
        self.oprofile, self.loads = oprofile, 0
        self.data = (struct.pack("<III12xQ16s", 0x4F74496A, 1, 48, 0, b"elf64-x86-64") if oprofile else
                     struct.pack("<6IQQ", 0x4A695444, 1, 40, 62, padding, pid, 0, flags))

    def record(self, kind, time, body):
        self.data += struct.pack("<IIQ", kind, 16 + len(body), time) + body
        return self

    def load(self, name, address, size, time=1):
        self.loads += 1
        head = (struct.pack("<QQI4x", address, 0, size) if self.oprofile else
                struct.pack("<IIQQQQ", 7, 7, address, address, size, self.loads))
        return self.record(0, time, head + name.encode() + b"\0")

    def unload(self, address, time):
        return self.record(1, time, struct.pack("<Q", address))

    def lines(self, address, lines, time=1):
        """Each is (address, line, file)."""
        entry = "<QI" if self.oprofile else "<QI4x"
        return self.record(3 if self.oprofile else 2, time, struct.pack("<QQ", address, len(lines)) + b"".join(
            struct.pack(entry, at, line) + file + b"\0" for at, line, file in lines))

    def write(self, path):
        with open(path, "wb") as out:
            out.write(self.data)
