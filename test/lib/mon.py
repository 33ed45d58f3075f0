"""Writes versioned and old-style Solaris mon.out files."""
import struct
import zlib


def leb(*numbers):
    out = bytearray()
    for n in numbers:
        while n >= 0x80:
            out.append(n & 0x7F | 0x80)
            n >>= 7
        out.append(n)
    return bytes(out)


def zigzag(step):
    return 2 * step if step >= 0 else -2 * step - 1


class Mon:
    """A versioned file, built an object at a time: Mon().samples([...]).calls([...]).write()."""

    def __init__(self, order="<"):
        self.order = order
        self.data = bytearray(self.pack("IHHQ", 0x50524F46, 1, 0, 16))
        self.kinds = set()

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def object(self, kind, body):
        self.kinds.add(kind)
        self.data += self.pack("IIQ", kind, 1, 16 + len(body)) + body
        return self

    def extension(self, kind, body, version=1):
        return self.object(0xFFFFFFFF, b"prof.ext" + self.pack("II", kind, version) + body)

    def samples(self, pcs):
        return self.object(1, self.pack(f"QQ{len(pcs)}Q", 32, len(pcs), *pcs))

    def calls(self, arcs):
        """Each arc is (frompc, topc, count). Neighbours with one topc share a next_from chain."""
        body = self.pack("Q", 24 if arcs else 0)
        for i, (frompc, topc, count) in enumerate(arcs):
            end = i + 1
            while end < len(arcs) and arcs[end][1] == topc:
                end += 1
            next_to = 24 + 48 * end if end < len(arcs) else 0
            next_from = 24 + 48 * (i + 1) if end > i + 1 else 0
            body += self.pack("6Q", next_to, next_from, frompc, topc, count, 0)
        return self.object(2, body)

    def module(self, path, start, end):
        return self.object(3, self.pack("5Q", 24, 0, 56, start, end) + path.encode() + b"\0")

    def axis(self, width_ns, count):
        """Slices that were recorded, and busy, throughout."""
        return self.extension(18, self.pack("4Q", 0, width_ns, width_ns * count, count) + leb(width_ns, width_ns) * count)

    def slices(self, measure, costs):
        """Each cost is (slice, context, caller frame, pc, weight), of one sample, and is a place of its own."""
        def steps(values):
            return [zigzag(value - last) for last, value in zip((0, *values), values)]

        indexes, contexts, callers, pcs, weights = zip(*costs)
        series = [n for index, weight in zip(indexes, weights) for n in (index, zigzag(weight), 1)]
        columns = steps(callers), steps(pcs), contexts, [1024 * (not measure)] * len(costs), [3] * len(costs), series
        return self.slice_columns(0, measure, [leb(*column) for column in columns])

    def slice_columns(self, tick, measure, columns):
        body = self.pack("Q", tick) + measure.encode() + b"\0"
        for column in columns:
            deflated = zlib.compress(column)
            body += leb(len(column), len(deflated)) + deflated
        return self.extension(19, body)

    def heap(self, kind, costs):
        """Each cost is (caller frame, pc, weight, samples, deviation, deviation of its stack)."""
        body, last = self.pack("QQ", kind, len(costs)), (0, 0)
        for caller, pc, *figures in costs:
            body += leb(zigzag(caller - last[0]), zigzag(pc - last[1]), *figures)
            last = caller, pc
        return self.extension(20, body)

    def write(self, path="mon.out"):
        if 1 not in self.kinds:
            self.samples([])
        if 2 not in self.kinds:
            self.calls([])
        with open(path, "wb") as out:
            out.write(self.data)


def write_old(path, low, high, counters, buckets, order="<"):
    with open(path, "wb") as out:
        out.write(struct.pack(order + "III", low, high, len(counters)))
        out.write(b"".join(struct.pack(order + "II", *c) for c in counters))
        out.write(struct.pack(f"{order}{len(buckets)}H", *buckets))
