"""What recording costs the program."""
import statistics
from pathlib import Path

import duktape
from harness import PROGRAMS, RECORD, Command, cc, check, figure, output, peak_mb, race, rows, versus, wall_seconds


def hooks(cwd: Path) -> None:
    calls = cc("calls", [PROGRAMS / "calls.c"], cwd, "-pg", "-pthread")
    for threads in 1, 2:
        command = [calls, str(threads), "40000000"]
        ours, glibc = race([[RECORD, *command], command], cwd)
        check(rows(["--match=^first$"], cwd)[0]["calls"] == str(threads * 40000000), "the calls")
        figure(f"tiny calls in {threads} thread{'s' * (threads > 1)}: time over that with glibc's mcount",
               ours.seconds / glibc.seconds, "<=", 0.4, f"{ours.seconds:.3f} s against {glibc.seconds:.3f} s")


def slowdown(what: str, recorder: Command, command: Command, target: float, cwd: Path) -> None:
    """The median of many pairs of runs, because the effect is smaller than one run's noise."""
    pairs = [wall_seconds([*recorder, *command], cwd) / wall_seconds(command, cwd) for _ in range(21)]
    figure(f"{what}: percent slower", 100 * (statistics.median(pairs) - 1), "<=", target)


def run(cwd: Path) -> None:
    hooks(cwd)
    versus("prof-record true: times quicker than perf record true", [RECORD, "true"], ["perf", "record", "-o", "perf.data", "true"], 10, cwd)
    js = duktape.command(duktape.build("js", cwd), 600)
    for clock in "perf", "timer":
        slowdown(f"sampling with the {clock} clock", [RECORD, f"--clock={clock}"], js, 2, cwd)
        slowdown("  with --stacks", [RECORD, f"--clock={clock}", "--stacks"], js, 5, cwd)

    output([RECORD, "--stacks", *js], cwd)
    output(["perf", "record", "-o", "perf.data", "-e", "cpu-clock", "-F", "1000", "--call-graph", "dwarf", *js], cwd)
    ours, theirs = ((cwd / name).stat().st_size for name in ("mon.out", "perf.data"))
    figure("--stacks: times smaller than perf record --call-graph dwarf", theirs / ours, ">=", 20,
           f"{ours // 1024} KB against {theirs // 1024} KB")

    short, long = (peak_mb([RECORD, "-F", "10000", cwd / "calls", "2", str(rounds)], cwd) for rounds in (2 * 10**8, 2 * 10**9))
    figure("the recorder's memory, for a run ten times as long", long / short, "<=", 1.1, f"{short:.1f} MB to {long:.1f} MB")
