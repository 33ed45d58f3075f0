"""What recording costs the program."""
from pathlib import Path

import duktape
from harness import (PROGRAMS, RECORD, Command, Percent, cc, check, cpu_together, figure, output, peak_mb, percent,
                     percent_figure, race, rows, versus)

PERF = ["perf", "record", "-o", "perf.data", "-e", "task-clock", "-F", "1000"]
OWN_TIME = PROGRAMS / "own-time.c"


def hooks(cwd: Path) -> None:
    calls = cc("calls", [PROGRAMS / "calls.c"], cwd, "-pg", "-pthread")
    empty = cc("no-hook.so", [PROGRAMS / "no-hook.c"], cwd, "-fPIC", "-shared")
    for threads in 1, 2:
        command = [calls, str(threads), "100000000"]
        ours, glibc, floor = race([[RECORD, *command], command, ["env", f"LD_PRELOAD={empty}", *command]], cwd, 3)
        check(rows(["--match=^first$"], cwd)[0]["calls"] == str(threads * 100000000), "the calls")
        figure(f"tiny calls in {threads} thread{'s' * (threads > 1)}: time over that with glibc's mcount",
               ours.seconds / glibc.seconds, "<=", 0.4,
               f"{ours.seconds:.3f} s against {glibc.seconds:.3f} s")
        figure("  over that with an empty hook", ours.seconds / floor.seconds, "<=", 1.3,
               f"which takes {floor.seconds / glibc.seconds:.2f} of glibc's")


def cost(recorder: Command, program: Command, rounds: int, cwd: Path) -> tuple[Percent, Percent]:
    """The extra CPU time of a recorded run, with the recorder's own time and without. Only two copies share the
    CPU, since more would stretch the run and so multiply what a recorder does by the clock."""
    whole, own = [], []
    for _ in range(rounds):
        plain, recorded = cpu_together([["env", "OWN_TIME=plain.time", *program],
                                        ["env", "OWN_TIME=recorded.time", *recorder, *program]], cwd)
        whole.append(recorded / plain)
        own.append(float((cwd / "recorded.time").read_text()) / float((cwd / "plain.time").read_text()))
    return percent(whole), percent(own)


def slow_downs(what: str, ours: Command, theirs: Command, program: Command, target: float, rounds: int, cwd: Path) -> None:
    peer, peer_own = cost([*PERF, *theirs], program, rounds, cwd)
    for clock in "perf", "timer":
        whole, own = cost([RECORD, f"--clock={clock}", *ours], program, rounds, cwd)
        percent_figure(f"{what}, {clock} clock: percent slower", whole, target, f"the program itself {own}")
        if clock == "perf":
            figure(f"  over that with {' '.join(['perf record', *map(str, theirs)])}", whole.value / peer.value, "<=", 1,
                   f"which is {peer}; the program itself {peer_own}")


def run(cwd: Path) -> None:
    hooks(cwd)
    versus("prof-record true: times quicker than perf record true", [RECORD, "true"],
           ["perf", "record", "-o", "perf.data", "true"], 10, cwd, 3)
    slow_downs("sampling", [], [], [cc("steady", [PROGRAMS / "steady.c", OWN_TIME], cwd)], 1.5, 4, cwd)
    js = duktape.command(duktape.link("js", [duktape.compile_object("js", cwd), OWN_TIME], cwd), 1500)
    slow_downs("Duktape with --stacks", ["--stacks"], ["--call-graph", "dwarf"], js, 4, 6, cwd)

    output([RECORD, "--stacks", *js], cwd)
    output([*PERF, "--call-graph", "dwarf", *js], cwd)
    ours, theirs = ((cwd / name).stat().st_size for name in ("mon.out", "perf.data"))
    figure("--stacks: times smaller than perf record --call-graph dwarf", theirs / ours, ">=", 20,
           f"{ours // 1024} KB against {theirs // 1024} KB")

    short, long = (peak_mb([RECORD, "-F", "10000", cwd / "calls", "2", str(rounds)], cwd) for rounds in (2 * 10**8, 2 * 10**9))
    figure("the recorder's memory, for a run ten times as long", long / short, "<=", 1.1, f"{short:.1f} MB to {long:.1f} MB")
