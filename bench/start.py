"""How much longer large programs take to start and end under --calls."""
import json
import shutil
import statistics
from pathlib import Path

from harness import PROF, RECORD, Command, check, cpu_together, figure, output, peak_mb, percent, rows, wall_seconds

JOBS = [["ffmpeg", "-version"], ["clang", "--version"], ["pandoc", "--version"]]
FIRST_ROUNDS, LATER_ROUNDS = 3, 10


def empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()


def first_start(job: Command, recorded: Command, cache: Path, cwd: Path) -> None:
    empty(cache)
    peak = peak_mb(recorded, cwd)  # this also warms the page cache
    times = []
    for _ in range(FIRST_ROUNDS):
        empty(cache)
        times.append(wall_seconds(recorded, cwd))
    figure(f"{job[0]}, first start: seconds", statistics.median(times), "<=", 2,
           f"{min(times):.2f} to {max(times):.2f}, and {peak:.0f} MB; "
           f"alone {wall_seconds(job, cwd):.3f} s and {peak_mb(job, cwd):.0f} MB")


def later_starts(job: Command, recorded: Command, cwd: Path) -> None:
    pairs = [(wall_seconds(job, cwd), wall_seconds(recorded, cwd)) for _ in range(LATER_ROUNDS)]
    more = percent([1 + ours - alone for alone, ours in pairs])  # in hundredths of a second
    inside = json.loads(output([PROF, "--format=json"], cwd))["totals"]["cpu_seconds_used"] - cpu_together([job], cwd)[0]
    figure("  later starts: seconds more than alone", more.value / 100, "<=", 0.15,
           f"± {more.error / 100:.3f}, and {peak_mb(recorded, cwd):.0f} MB; {inside:.3f} s is in the program's own process")


def run(cwd: Path) -> None:
    cache = cwd / "cache"
    for job in JOBS:
        recorded: Command = ["env", f"XDG_CACHE_HOME={cache}", RECORD, "--calls", *job]
        first_start(job, recorded, cache, cwd)
        later_starts(job, recorded, cwd)
        check(output(recorded, cwd) == output(job, cwd), f"the output of {job[0]}")
        check(any(row["calls"] not in ("", "0") for row in rows(["--match=^malloc$"], cwd)), f"the calls of {job[0]}")
