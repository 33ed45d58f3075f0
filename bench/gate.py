"""prof-diff with --together: how small a change it catches, and whether refactoring passes."""
import subprocess
from dataclasses import dataclass
from pathlib import Path

import duktape
from gate_apart import TRIALS, quiet_and_busy, tune
from harness import DIFF, PROGRAMS, RECORD, Command, figure, output

BUDGET = "30s"
ROUNDS = 50
THRESHOLDS = [10, 5, 1]
REFACTORINGS = ["INLINED", "SPLIT", "MOVED_TO_CALLER", "INLINED_ONCE"]


@dataclass
class Builds:
    base: Path
    slower: Path
    knob: int
    staged: dict[str, Path]


def record(old: Command, new: Command, cwd: Path, plan: str = "--together", budget: str = BUDGET) -> None:
    output([RECORD, f"--repeat={budget}", "-o", "a", f"{plan}=b", *old, ":::", *new], cwd)


def judge(cwd: Path, max_time: int = 10) -> tuple[bool, list[dict[str, str]]]:
    """Whether it failed, and the rows."""
    done = subprocess.run([DIFF, "--format=tsv", f"--max-time={max_time}", "a", "b"], cwd=cwd, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        raise SystemExit(done.stderr)
    header, *lines = done.stdout.splitlines()
    return done.returncode == 1, [dict(zip(header.split("\t"), line.split("\t"))) for line in lines]


def alarms(pairs: list[tuple[Path, Path]], knob: int, cwd: Path) -> tuple[list[int], list[float]]:
    """How many fail at each threshold, and the percent by which each listed function changed."""
    failed, changes = [0] * len(THRESHOLDS), []
    for old, new in pairs:
        record(duktape.command(old, knob, ROUNDS), duktape.command(new, knob, ROUNDS), cwd)
        failed = [n + judge(cwd, threshold)[0] for n, threshold in zip(failed, THRESHOLDS)]
        changes += [100 * abs(float(r["change"])) / min(float(r["base_seconds"]), float(r["new_seconds"]))
                    for r in judge(cwd)[1] if r["verdict"] in ("slower", "faster")]
    return failed, changes


def link_orders(code: Path, count: int, cwd: Path) -> list[tuple[Path, Path]]:
    programs = [duktape.link_shuffled(f"{code.stem}-{seed:02}", code, seed, cwd) for seed in range(100, 100 + 2 * count)]
    return list(zip(programs[::2], programs[1::2]))


def false_alarms(b: Builds, cwd: Path) -> None:
    failed, _ = alarms([(b.base, b.base)] * TRIALS, b.knob, cwd)
    for threshold, n in zip(THRESHOLDS, failed):
        figure(f"  equal builds that fail at --max-time={threshold}, of {TRIALS}", n, "<=", TRIALS / 20)
    failed, changes = alarms(link_orders(cwd / "base.o", TRIALS, cwd), b.knob, cwd)
    figure(f"  link orders that fail, of {TRIALS}", failed[0], "<=", TRIALS / 20,
           f"at 5: {failed[1]}; at 1: {failed[2]}; {len(changes)} functions changed, by up to {max(changes, default=0):.0f}%")


def catches(b: Builds, cwd: Path) -> None:
    base = duktape.command(b.base, b.knob, ROUNDS)
    function = whole = 0
    for _ in range(TRIALS):
        record(base, duktape.command(b.slower, b.knob, ROUNDS), cwd)
        failed, listed = judge(cwd, 5)
        function += failed and [r["name"] for r in listed[:1]] == [duktape.VICTIM]
        record(base, duktape.command(b.base, b.knob, ROUNDS * 102 // 100), cwd)
        whole += judge(cwd, 1)[0]
    figure("  a function of 8% made 10% slower: caught, and listed first", function, ">=", TRIALS * 18 / 20)
    figure("  the whole made 2% slower: caught", whole, ">=", TRIALS * 18 / 20)


def refactorings(b: Builds, cwd: Path) -> None:
    for plan in "--together", "--alternate":
        for extra in 0, 1:
            wrong = []
            for kind in REFACTORINGS:
                old, new = (duktape.command(b.staged[name], b.knob, ROUNDS) for name in ("AS_IT_WAS0", f"{kind}{extra}"))
                record(old, new, cwd, plan, "12s" if plan == "--together" else BUDGET)
                if judge(cwd)[0] != extra:
                    wrong.append(kind)
                    subprocess.run([DIFF, "a", "b"], cwd=cwd)
            what = "with added work that pass" if extra else "that fail"
            figure(f"  refactorings {what}, {plan}", len(wrong), "<=", 0, " ".join(wrong))


def build(cwd: Path) -> Builds:
    base = duktape.build("base", cwd)
    code = duktape.compile_object("staged", cwd, stages=True)
    staged = {f"{kind}{extra}": duktape.link(f"{kind}{extra}", [code, PROGRAMS / "stages.c"], cwd,
                                             f"-DREFACTORING={kind}", f"-DEXTRA={extra}")
              for kind in ["AS_IT_WAS", *REFACTORINGS] for extra in (0, 1)}
    return Builds(base, duktape.build("slower", cwd, tenths=11), tune(base, cwd), staged)


def trials(when: str, b: Builds, cwd: Path) -> None:
    print(when)
    refactorings(b, cwd)
    catches(b, cwd)
    false_alarms(b, cwd)


def run(cwd: Path) -> None:
    builds = build(cwd)
    quiet_and_busy(lambda when: trials(when, builds, cwd))
