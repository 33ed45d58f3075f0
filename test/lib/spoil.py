"""spoil.py RECORDING dropped|misplaced: writes, under that name, a copy in which every fifth sample
is gone, or lies at the start of the program."""
import struct
import sys

data = bytearray(open(sys.argv[1], "rb").read())
at, seen, elsewhere = 16, 0, None
while at < len(data):
    kind, _, size, offset, count = struct.unpack_from("=IIQQQ", data, at)
    if kind == 3 and elsewhere is None:
        elsewhere = struct.unpack_from("=Q", data, at + offset + 16)[0]
    if kind == 1:
        pcs = list(enumerate(struct.unpack_from(f"={count}Q", data, at + offset), seen))
        seen += count
        kept = [pc if i % 5 else elsewhere for i, pc in pcs if i % 5 or sys.argv[2] == "misplaced"]
        struct.pack_into("=Q", data, at + 24, len(kept))
        struct.pack_into(f"={len(kept)}Q", data, at + offset, *kept)
    at += size
open(sys.argv[2], "wb").write(data)
