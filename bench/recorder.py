"""What recording costs the program."""
import statistics
from pathlib import Path

import duktape
from harness import PROGRAMS, RECORD, Command, cc, check, figure, output, peak_mb, race, rows, versus, wall_seconds


def hooks(cwd: Path) -> None:
    calls = cc("calls", [PROGRAMS / "calls.c"], cwd, "-pg", "-pthread")
    empty = cc("no-hook.so", [PROGRAMS / "no-hook.c"], cwd, "-fPIC", "-shared")
    for threads in 1, 2:
        command = [calls, str(threads), "40000000"]
        ours, glibc, floor = race([[RECORD, *command], command, ["env", f"LD_PRELOAD={empty}", *command]], cwd)
        check(rows(["--match=^first$"], cwd)[0]["calls"] == str(threads * 40000000), "the calls")
        figure(f"tiny calls in {threads} thread{'s' * (threads > 1)}: time over that with glibc's mcount",
               ours.seconds / glibc.seconds, "<=", 0.4,
               f"{ours.seconds:.3f} s against {glibc.seconds:.3f} s; an empty hook: {floor.seconds / glibc.seconds:.2f}")


def slowdown(what: str, recorder: Command, command: Command, pairs: int, target: float, cwd: Path) -> None:
    """The median of many pairs of runs, because the effect is smaller than one run's noise."""
    ratios = [wall_seconds([*recorder, *command], cwd) / wall_seconds(command, cwd) for _ in range(pairs)]
    figure(f"{what}: percent slower", 100 * (statistics.median(ratios) - 1), "<=", target)


def sampling(js: Command, cwd: Path) -> None:
    steady = [cc("steady", [PROGRAMS / "steady.c"], cwd)]
    for clock in "perf", "timer":
        slowdown(f"sampling with the {clock} clock", [RECORD, f"--clock={clock}"], steady, 11, 2, cwd)
        slowdown("  Duktape with --stacks", [RECORD, f"--clock={clock}", "--stacks"], js, 31, 5, cwd)
    perf = ["perf", "record", "-o", "perf.data", "-e", "task-clock", "-F", "1000"]
    ratios = [float(output([*perf, *steady], cwd)) / float(output(steady, cwd)) for _ in range(11)]
    print(f"  (perf record at 1000 Hz, without its start-up: {100 * (statistics.median(ratios) - 1):.2f} percent slower)")


def run(cwd: Path) -> None:
    hooks(cwd)
    versus("prof-record true: times quicker than perf record true", [RECORD, "true"], ["perf", "record", "-o", "perf.data", "true"], 10, cwd)
    js = duktape.command(duktape.build("js", cwd), 1500)
    sampling(js, cwd)

    output([RECORD, "--stacks", *js], cwd)
    output(["perf", "record", "-o", "perf.data", "-e", "cpu-clock", "-F", "1000", "--call-graph", "dwarf", *js], cwd)
    ours, theirs = ((cwd / name).stat().st_size for name in ("mon.out", "perf.data"))
    figure("--stacks: times smaller than perf record --call-graph dwarf", theirs / ours, ">=", 20,
           f"{ours // 1024} KB against {theirs // 1024} KB")

    short, long = (peak_mb([RECORD, "-F", "10000", cwd / "calls", "2", str(rounds)], cwd) for rounds in (2 * 10**8, 2 * 10**9))
    figure("the recorder's memory, for a run ten times as long", long / short, "<=", 1.1, f"{short:.1f} MB to {long:.1f} MB")
