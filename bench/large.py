"""Every view, and prof-diff, on profiles of 200,000 functions. FUNCTIONS in the environment sets another number."""
import os
import random
import time
from array import array
from pathlib import Path

from harness import DIFF, PROF, Command, Timing, check, figure, output, peak_mb, rows

from mon import Mon

FUNCTIONS = int(os.environ.get("FUNCTIONS", 200_000))
DEPTH, RUNS, PERIOD_NS, BASE = 900, 60, 10**6, 0x400000
VIEWS = ["", "--total", "--by=module --total", "--callers=f450", "--callees=f450", "--tree", "--mine --total",
         *(f"--format={form}" for form in "tsv json html pprof folded callgrind dot".split()), "--sum=sum.out"]


def write_profile(path: Path, callers: list[int], functions: list[int], seed: int = 0) -> int:
    """Frame i + 1 is that function, with that caller. The last frames have samples, one for each function. Returns their sum."""
    samples = random.Random(seed).choices(range(1, 6), k=FUNCTIONS)
    pcs = range(BASE, BASE + 16 * FUNCTIONS, 16)
    mon = Mon()
    mon.extension(1, mon.pack("7Q", PERIOD_NS, 10**9, any(callers), 0, 0, 0, 0) + b"seconds\0\0\0")
    mon.extension(2, mon.pack("6Q2I64s", BASE, pcs.stop, BASE, 0, 0, FUNCTIONS, 3, 0, b"") + b"program\0\0" +
                  b"".join(mon.pack("3Q", pc, 16, 0) + b"f%d\0\0" % i for i, pc in enumerate(pcs)))
    if any(callers):
        frames = array("Q", bytes(16 * len(callers)))
        frames[::2], frames[1::2] = array("Q", callers), array("Q", (pcs[f] + 8 for f in functions))
        mon.extension(5, mon.pack("Q", len(callers)) + frames.tobytes())
    step = len(callers) // FUNCTIONS
    leaves = zip(callers[step - 1::step], functions[step - 1::step], samples)
    mon.extension(7, mon.pack("Q", FUNCTIONS) +
                  b"".join(mon.pack("7Q", caller, pcs[f], n * PERIOD_NS, n, 0, 0, 0) for caller, f, n in leaves))
    mon.samples([]).calls([]).extension(10, b"").write(path)
    return sum(samples)


def write_stacks(path: Path, rounds: int) -> int:
    """Chains of DEPTH calls, through all the functions in order, and then in a new random order for each further round."""
    functions = list(range(FUNCTIONS))
    for seed in range(1, rounds):
        functions += random.Random(seed).sample(range(FUNCTIONS), FUNCTIONS)
    return write_profile(path, [i if i % DEPTH else 0 for i in range(len(functions))], functions)


def once(command: Command, cwd: Path) -> Timing:
    start = time.perf_counter()
    peak = peak_mb(command, cwd)
    return Timing(time.perf_counter() - start, peak)


def views(rounds: int, what: str, cwd: Path) -> None:
    samples = write_stacks(cwd / "mon.out", rounds)
    check(sum(int(row["samples"]) for row in rows([], cwd)) == samples, "the samples of deep stacks")
    floor, *timings = [once([PROF, *view.split()], cwd) for view in VIEWS]
    print(f"{FUNCTIONS:,} functions, stacks {DEPTH} deep, {what}; the floor is the flat profile: {floor.seconds:.2f} s, {floor.peak_mb:.0f} MB")
    for view, timing in zip(VIEWS[1:], timings):
        figure(f"  {view}: seconds", timing.seconds, "<=", 3, f"{timing.seconds / floor.seconds:.1f} times the floor")
        figure("    MB", timing.peak_mb, "<=", 400)


def many_runs(cwd: Path) -> None:
    for seed in range(3):
        write_profile(cwd / f"run{seed}", [0] * FUNCTIONS, list(range(FUNCTIONS)), seed)
    for side in "base", "new":
        (cwd / side).mkdir()
        for number in range(RUNS):
            (cwd / side / str(number)).symlink_to(cwd / f"run{number % 3}")
    check(output([DIFF, "--all", "--format=tsv", "run0", "run1"], cwd).count("\n") > FUNCTIONS / 2, "the rows of prof-diff")
    ours, floor = once([DIFF, "base", "new"], cwd), once([PROF, "-m", "base"], cwd)
    figure(f"prof-diff, {RUNS} runs a side of {FUNCTIONS:,} functions: seconds", ours.seconds, "<=", 10,
           f"{ours.peak_mb:.0f} MB; prof sums one side in {floor.seconds:.1f} s")


def run(cwd: Path) -> None:
    views(1, "each in one place", cwd)
    views(10, "each in ten places that share no callers", cwd)
    many_runs(cwd)
