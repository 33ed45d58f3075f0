"""What --heap costs, beside the plain run and heaptrack."""
import os
import statistics
from pathlib import Path

from harness import (PROGRAMS, RECORD, Command, cc, check, cpu_together, figure, peak_mb, percent, percent_figure, rows,
                     slow_down)

SECONDS = float(os.environ.get("HEAP_SECONDS", 2))
ROUNDS = 5
PEER_ALLOCATIONS = 1000000  # heaptrack takes too long on more


def work_for(program: Path, rate: float, cwd: Path) -> tuple[int, float]:
    """The steps of arithmetic with which the program allocates about that often, and its true rate."""
    work, count = 100, int(rate * SECONDS / 16)
    for step in range(4):
        reached = count / min(cpu_together([[program, "1", str(count), str(work)]], cwd)[0] for _ in range(2))
        work = round(work * reached / rate) if step < 3 else work
    return work, reached


def run(cwd: Path) -> None:
    program = cc("allocations", [PROGRAMS / "allocations.c"], cwd, "-pthread")
    record: Command = [RECORD, "--heap"]
    for rate, target in (0.95e6, 4), (1e7, 15):
        work, reached = work_for(program, rate, cwd)

        def job(count: float, threads: int = 1) -> Command:
            return [program, str(threads), str(int(count)), str(work)]

        def ratios(plain: Command, rounds: int) -> list[float]:
            return [ours / alone for alone, ours in (cpu_together([plain, [*record, *plain]], cwd) for _ in range(rounds))]

        count = int(rate * SECONDS)
        one = ratios(job(count), ROUNDS)
        counted = sum(int(float(r["self_count"])) for r in rows(["--heap=count", "--match=^place"], cwd))
        check(counted == count, "the number of allocations")
        short = job(min(count / 2, PEER_ALLOCATIONS))
        theirs, = slow_down(short, [["heaptrack", "-o", "theirs", *short]], cwd, 3)
        sampling, = slow_down(job(count), [[RECORD, *job(count)]], cwd, 3)
        percent_figure(f"{reached / 1e6:.2f} million allocations a second: percent slower", percent(one), target,
                       f"without --heap: {sampling}; heaptrack: {theirs}")

    two = percent([ratio / statistics.mean(one) for ratio in ratios(job(count, 2), 3)])
    percent_figure("two threads: percent slower each than one, under --heap", two, 0)
    less, more = (peak_mb([*record, *job(count * times / 4)], cwd) for times in (1, 10))
    figure("a run ten times as long: times the recorder's memory", more / less, "<=", 1.2, f"{less:.1f} MB to {more:.1f} MB")
