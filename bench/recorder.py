"""What recording costs the program."""
import json
import statistics
from pathlib import Path
from typing import Callable, Union

import duktape
from harness import PROF, PROGRAMS, RECORD, Command, cc, check, figure, output, peak_mb, race, rows, versus, wall_seconds

Timer = Callable[[], float]  # runs something, and returns its seconds


def hooks(cwd: Path) -> None:
    calls = cc("calls", [PROGRAMS / "calls.c"], cwd, "-pg", "-pthread")
    empty = cc("no-hook.so", [PROGRAMS / "no-hook.c"], cwd, "-fPIC", "-shared")
    for threads in 1, 2:
        command = [calls, str(threads), "100000000"]
        ours, glibc, floor = race([[RECORD, *command], command, ["env", f"LD_PRELOAD={empty}", *command]], cwd)
        check(rows(["--match=^first$"], cwd)[0]["calls"] == str(threads * 100000000), "the calls")
        figure(f"tiny calls in {threads} thread{'s' * (threads > 1)}: time over that with glibc's mcount",
               ours.seconds / glibc.seconds, "<=", 0.4,
               f"{ours.seconds:.3f} s against {glibc.seconds:.3f} s")
        figure("  over that with an empty hook", ours.seconds / floor.seconds, "<=", 1.3,
               f"which takes {floor.seconds / glibc.seconds:.2f} of glibc's")


def percent_slower(plain: Timer, others: list[Timer], rounds: int) -> list[float]:
    """Medians over many rounds of all in turn, because the effect is smaller than one run's noise."""
    ratios = []
    for _ in range(rounds):
        base = plain()
        ratios.append([other() / base for other in others])
    return [100 * (statistics.median(column) - 1) for column in zip(*ratios)]


def sampling(js: Command, cwd: Path) -> None:
    def whole(*command: Union[str, Path]) -> Timer:
        return lambda: wall_seconds(command, cwd)

    steady = cc("steady", [PROGRAMS / "steady.c"], cwd)
    clocks = ["--clock=perf", "--clock=timer"]
    perf: Command = ["perf", "record", "-o", "perf.data", "-e", "task-clock", "-F", "1000", steady]
    *ours, theirs = percent_slower(whole(steady), [*(whole(RECORD, clock, steady) for clock in clocks),
                                                   lambda: float(output(perf, cwd))], 31)
    figure("sampling with the perf clock: percent slower", ours[0], "<=", 2,
           f"perf record, without its start-up: {theirs:.2f}")
    figure("sampling with the timer clock: percent slower", ours[1], "<=", 2)
    for clock, percent in zip(clocks, percent_slower(whole(*js), [whole(RECORD, c, "--stacks", *js) for c in clocks], 61)):
        figure(f"Duktape with --stacks {clock}: percent slower", percent, "<=", 5)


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

    used = json.loads(output(["sh", "-c", f"{RECORD} -F 50000 {cwd}/calls 2 {25 * 10**8} && {PROF} --format=json"], cwd))["totals"]
    check(abs(used["self"] / used["cpu_seconds_used"] - 1) < 0.05, "the total of a long recording")
    figure("a long recording: MB", (cwd / "mon.out").stat().st_size / 2**20, "<=", 2, f"{used['samples']} samples")

    short, long = (peak_mb([RECORD, "-F", "10000", cwd / "calls", "2", str(rounds)], cwd) for rounds in (2 * 10**8, 2 * 10**9))
    figure("the recorder's memory, for a run ten times as long", long / short, "<=", 1.1, f"{short:.1f} MB to {long:.1f} MB")
