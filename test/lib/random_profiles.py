"""Seeded random profiles, checked against a plain reading of the rules."""
import bisect
from fixture import *


def random_module(rng, path, origin):
    at, symbols = origin + elf.HEADERS, []
    for i in range(rng.choice([1, 5, 400])):
        at += rng.choice([0, 0, 1, 3, 40, 5000])
        size = rng.choice([1, 2, 16, 300])
        symbols.append(elf.Symbol(f"{path}.f{i}", at, size, rng.choice([elf.GLOBAL, elf.LOCAL]) if i else elf.GLOBAL))
        at += size
    return symbols


def check(seed, samples):
    rng = random.Random(seed)
    order, bits, native = "<>"[seed % 2], rng.choice([32, 64]), rng.random() < 0.5
    statics = native or rng.random() < 0.5
    modules, ends = {}, {}
    for path in "a.out", "l1", "l2", "l3":
        origin = BASE if path == "a.out" else 0
        symbols = random_module(rng, path, origin)
        ends[path] = elf.write(path, symbols, origin, bits, order, shared=not origin)
        kept = [s for s in symbols if statics or s.bind != elf.LOCAL]
        modules[path] = kept, [s.value for s in kept]

    def find(pc):
        """The row for a sample, and whether the pc is inside that symbol's size."""
        for path, (start, end, bias) in active.items():
            if start <= pc < end:
                kept, values = modules[path]
                i = bisect.bisect_right(values, pc - bias) - 1
                inside = i >= 0 and pc - bias < values[i] + kept[i].size
                return (kept[i].name if inside or i >= 0 and not native else f"<{path}>"), inside
        return "<unknown>", False

    def random_pc():
        path, (start, end, bias) = rng.choice(list(active.items()))
        s = rng.choice(modules[path][0])
        return rng.choice([bias + s.value + rng.choice([-1, 0, s.size - 1, s.size]), rng.randint(start - 9, end + 9)])

    mon, active = Mon(order), {"a.out": (BASE, ends["a.out"], 0)}
    ticks, calls = collections.Counter(), collections.Counter()
    for _ in range(6):
        path, start = rng.choice(["l1", "l2", "l3"]), rng.choice([0x10000000, 0x10001000, 0x20000000])
        end = start + rng.choice([ends[path], ends[path], ends[path] // 2, 16])  # may stop short of its symbols
        active = {p: a for p, a in active.items() if p != path and (a[1] <= start or end <= a[0])}
        active[path] = start, end, start
        pcs = [random_pc() for _ in range(300)]
        weights = collections.Counter(drawn := rng.choices(pcs, k=samples))
        arcs = sorted(((0, random_pc(), rng.randint(1, 2**33)) for _ in range(20)), key=lambda arc: arc[1])
        mon.module(path, start, end).samples(drawn).calls(arcs)
        for pc, n in weights.items():
            ticks[find(pc)[0]] += n
        for _, pc, n in arcs:
            calls[find(pc)[0]] += n * (native or find(pc)[1])
    mon.write()
    got = rows(*["-g"] * statics, *["--rules=native"] * native)
    same((seed, {r["name"]: (round(float(r["self_seconds"]) * 100), int(r["calls"] or 0)) for r in got}),
         (seed, {name: (ticks[name], calls[name]) for name in ticks + calls if native or name[0] != "<"}))


for seed in range(60):
    check(seed, 500)
for seed in 100, 101:  # enough for the work to be shared among threads
    check(seed, 1100000)
