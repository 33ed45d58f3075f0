"""Each reader beside the tool that its format belongs to."""
import random
import struct
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duktape
from harness import PROF, Command, check, figure, many_functions, output, peak_mb, race, rows, versus

import qtrace
from gmon import Gmon
from gprofng import Experiment

PERIOD_NS = 100_000


def addresses(program: Path, cwd: Path) -> list[int]:
    symbols = [line.split() for line in output(["nm", "-n", program], cwd).splitlines()]
    return [int(s[0], 16) for s in symbols if s[-1][0] == "f" and s[-1][1:].isdigit()]


def total(column: str, arguments: list[str], cwd: Path) -> int:
    return sum(int(r[column] or 0) for r in rows(arguments, cwd))


def versus_once(what: str, ours: Command, theirs: Command, target: float, cwd: Path) -> str:
    """As versus, for a peer that takes seconds: it runs once. Returns its output."""
    mine = race([ours], cwd, 3)[0].seconds
    start = time.perf_counter()
    said = output(theirs, cwd)
    peer = time.perf_counter() - start
    figure(what, peer / mine, ">=", target, f"{mine:.3f} s against {peer:.3f} s")
    return said


def make_gmon(starts: list[int], cwd: Path) -> None:
    rng = random.Random(1)
    bins = rng.choices([0, 0, 1, 5], k=4 * len(starts))
    profile = Gmon().histogram(starts[0], starts[0] + 4 * len(bins), bins)
    profile.data += b"".join(profile.pack("BWWI", 1, starts[rng.randint(0, i)], start + 2, 3) for i, start in enumerate(starts[1:]))
    profile.write(cwd / "gmon.out")
    arguments = ["-m", "gmon.out", "wide"]
    check(total("samples", arguments, cwd) == sum(bins) and total("calls", arguments, cwd) == 3 * (len(starts) - 1), "gmon.out")


def make_experiment(starts: list[int], cwd: Path) -> None:
    rng = random.Random(1)
    x = Experiment().map(str(cwd / "wide"), 0x401000, starts[-1] - 0x400000, 0x1000)
    for frame in range(1, 20001):
        x.frame(frame, [rng.choice(starts) + 2, *rng.choices(starts[:20], k=9)])
    for i in range(10**6):
        x.sample(rng.randint(1, 20000), time=10**6 * (i + 1))
    x.write(cwd / "test.er")


def beside_gprofng(cwd: Path) -> None:
    said = versus_once("experiment of a million samples: times faster than gprofng", [PROF, "--total", "-m", "test.er"],
                       ["gprofng", "display", "text", "-functions", "test.er"], 5, cwd)
    top = rows(["-m", "test.er"], cwd)[0]
    check(any(line.split()[-1:] == [top["name"]] and float(line.split()[0]) == float(top["self_seconds"])
              for line in said.splitlines()), "the experiment")


def repeat_recording(source: Path, target: Path, samples: int) -> None:
    """Repeats the records of a perf.data until it has that many samples. Each copy comes later than the last, and has
    process ids of its own. A sample must be an address, the two ids and a time."""
    data = source.read_bytes()
    start, size = struct.unpack_from("<QQ", data, 40)
    records, ids, times, each, at = data[start:start + size], [], [], 0, 0
    while at < size:
        kind, _, length = struct.unpack_from("<IHH", records, at)
        if kind < 64 and any(records[at + length - 8:at + length]):  # the kernel's records, which end with a time
            leading_ids = {3: 2, 4: 4, 7: 4, 10: 2}.get(kind, 0)  # of COMM, EXIT, FORK and MMAP2
            ids += [at // 4 + 2 + i for i in range(leading_ids)] + [(at + length) // 4 - 4, (at + length) // 4 - 3]
            times.append((at + length) // 8 - 1)
        each += kind == 9
        at += length
    copies, copy = [], memoryview(bytearray(records))
    halves, words = copy.cast("I"), copy.cast("Q")
    span_ns = max(words[i] for i in times) - min(words[i] for i in times) + 10**6
    for _ in range(-(-samples // each)):
        copies.append(bytes(copy))
        for i in ids:
            halves[i] += 100_000
        for i in times:
            words[i] += span_ns
    head, features = bytearray(data[:start]), bytearray(data[start + size:])
    added = size * (len(copies) - 1)
    struct.pack_into("<Q", head, 48, size + added)
    for i in range(bin(int.from_bytes(data[72:104], "little")).count("1")):
        struct.pack_into("<Q", features, 16 * i, struct.unpack_from("<Q", features, 16 * i)[0] + added)
    target.write_bytes(b"".join([head, *copies, features]))


def make_perf_data(cwd: Path) -> None:
    js = " ".join(duktape.command(duktape.build("js", cwd), 600, rounds=240))
    output(["perf", "record", "-o", "recorded.data", "-e", "cpu-clock", "-c", str(PERIOD_NS), "sh", "-c",
            f"for i in 1 2; do {js} & {js}; wait; done"], cwd)
    repeat_recording(cwd / "recorded.data", cwd / "perf.data", 1_500_000)


def beside_perf(cwd: Path) -> None:
    samples = total("samples", ["-m", "perf.data"], cwd)
    theirs = ["perf", "report", "--stdio", "--no-demangle", "--sort", "dso,sym"]
    check(f"(approx.): {samples * PERIOD_NS}\n" in output(theirs, cwd), "perf.data")
    ours, perf = versus(f"{samples / 1e6:.1f} million samples: times faster than perf report", [PROF, "-m", "perf.data"], theirs, 10, cwd, 3)
    figure("  memory over perf's", ours.peak_mb / perf.peak_mb, "<=", 1, f"{ours.peak_mb:.0f} MB against {perf.peak_mb:.0f} MB")


def make_callgrind_out(cwd: Path) -> None:
    output(["valgrind", "--tool=callgrind", "--callgrind-out-file=callgrind.out", "--dump-instr=yes", "--collect-jumps=yes",
            "--separate-callers=3", sys.executable, "-c", "import argparse, decimal, json"], cwd)


def beside_callgrind_annotate(cwd: Path) -> None:
    megabytes = (cwd / "callgrind.out").stat().st_size / 1e6
    said = versus_once(f"callgrind.out of {megabytes:.0f} MB: times faster than callgrind_annotate", [PROF, "-m", "callgrind.out"],
                       ["callgrind_annotate", "--auto=no", "callgrind.out"], 10, cwd)
    check(any(line.split()[0] == f"{total('self_count', ['-m', 'callgrind.out'], cwd):,}"
              for line in said.splitlines() if "PROGRAM TOTALS" in line), "callgrind.out")


def trace_memory(records: int, cwd: Path) -> float:
    t = qtrace.Trace().event(0, qtrace.CLONE, 0, 1)
    blocks = [t.block(0x8000 + 16 * i, 4) for i in range(1000)]
    for i in range(records):
        t.run(blocks[i * 7 % 1000], 1 + 10 * i, 2, 3)
        if i % 100 == 0:
            t.event(1 + 10 * i, qtrace.SWITCH, i // 100 % 2).access("load", 2 + 10 * i)
    t.write(10 * records, cwd / "trace")
    check(total("instructions", ["-m", "trace"], cwd) == 12 * records, "the trace")
    return peak_mb([PROF, "-m", "trace"], cwd)


def run(cwd: Path) -> None:
    # The inputs are made side by side. Nothing else runs while a reader is timed.
    with ThreadPoolExecutor(1) as pool:
        recording = pool.submit(make_perf_data, cwd)
        starts = addresses(many_functions("wide", 50_000, cwd), cwd)
        make_gmon(starts, cwd)
        make_experiment(starts, cwd)
        make_callgrind_out(cwd)
        short, long = trace_memory(200_000, cwd), trace_memory(2_000_000, cwd)
        recording.result()
    versus_once("gmon.out of 50,000 functions: times faster than gprof", [PROF, "-m", "gmon.out", "wide"],
                ["gprof", "-b", "-p", "wide"], 100, cwd)
    beside_gprofng(cwd)
    beside_perf(cwd)
    beside_callgrind_annotate(cwd)
    figure("memory, for a trace ten times as long", long / short, "<=", 1.1, f"{short:.1f} MB to {long:.1f} MB")
