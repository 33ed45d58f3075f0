"""What the benchmarks share: timing whole processes, and printing ratios beside their targets."""
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence, Union

ROOT = Path(__file__).resolve().parent.parent
BUILD = (ROOT / os.environ.get("BUILD", "build")).resolve()
PROF, RECORD, DIFF = BUILD / "prof", BUILD / "prof-record", BUILD / "prof-diff"
PROGRAMS = ROOT / "bench" / "programs"
sys.path.insert(0, str(ROOT / "test" / "lib"))  # the fixture writers

Command = Sequence[Union[str, Path]]
missed: list[str] = []


@dataclass
class Timing:
    seconds: float
    peak_mb: float


@dataclass
class Percent:
    """A mean over rounds, and half the width of its 95% interval."""
    value: float
    error: float

    def __str__(self) -> str:
        return f"{self.value:.1f} ± {self.error:.1f}"


def percent(ratios: Sequence[float]) -> Percent:
    """How far the ratios are above 1. It takes at least three."""
    freedom = len(ratios) - 1
    student = 1.96 + 2.37 / freedom + 2.82 / freedom**2 + 3.3 / freedom**3  # within 1% of the 97.5% point of t
    return Percent(100 * (statistics.mean(ratios) - 1), 100 * student * statistics.stdev(ratios) / len(ratios)**0.5)


def output(command: Command, cwd: Path) -> str:
    """The standard output of a command that must succeed."""
    done = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, command))}: exit {done.returncode}\n{done.stderr}")
    return done.stdout


def wall_seconds(command: Command, cwd: Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                   check=True)
    return time.perf_counter() - start


def peak_mb(command: Command, cwd: Path) -> float:
    """Through time(1), because a child of this process would start with this one's peak."""
    wall_seconds(["time", "-f", "%M", "-o", cwd / "peak.txt", *command], cwd)
    return int((cwd / "peak.txt").read_text()) / 1024


def race(commands: Sequence[Command], cwd: Path, runs: int = 5) -> list[Timing]:
    """The best wall time of each command, run in turn so that the machine's drift hits all."""
    peaks = [peak_mb(command, cwd) for command in commands]  # this also warms the page cache
    rounds = [[wall_seconds(command, cwd) for command in commands] for _ in range(runs)]
    return [Timing(min(times), peak) for times, peak in zip(zip(*rounds), peaks)]


def cpu_together(commands: Sequence[Command], cwd: Path) -> list[float]:
    """The CPU seconds of each command and its children. They run at once on one CPU, so that the machine's
    slow spells hit all alike, and so they must not write the same files."""
    pinned = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
    started = [subprocess.Popen([*pinned, *command], cwd=cwd, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                                stderr=subprocess.DEVNULL) for command in commands]
    ended = [os.wait4(process.pid, 0) for process in started]
    for process, (_, status, _) in zip(started, ended):
        process.returncode = status
        check(status == 0, f"the status of {process.args!r}")
    return [usage.ru_utime + usage.ru_stime for _, _, usage in ended]


def slow_down(plain: Command, others: Sequence[Command], cwd: Path, rounds: int = 5) -> list[Percent]:
    """How much more CPU time each of the others takes than plain, a recorder's own time included."""
    times = [cpu_together([plain, *others], cwd) for _ in range(rounds)]
    return [percent([used[i + 1] / used[0] for used in times]) for i in range(len(others))]


def rows(arguments: Command, cwd: Path) -> list[dict[str, str]]:
    """prof's report as a dictionary for each row."""
    header, *lines = output([PROF, "--format=tsv", *arguments], cwd).splitlines()
    return [dict(zip(header.split("\t"), line.split("\t"))) for line in lines]


def check(correct: bool, what: str) -> None:
    """A fast wrong answer is no result."""
    if not correct:
        raise SystemExit(f"wrong answer: {what}")


def figure(what: str, value: float, relation: str, target: float, detail: str = "") -> None:
    """Prints one result. relation is ">=" or "<="."""
    met = value >= target if relation == ">=" else value <= target
    if not met:
        missed.append(what)
    verdict = "met" if met else "MISSED"
    print(f"{what:<62}{value:9.3g}  {relation} {target:<5g} {verdict:<7}{detail}", flush=True)


def percent_figure(what: str, measured: Percent, target: float, detail: str = "") -> None:
    """Prints a slow-down, which must be at most target, with its interval."""
    figure(what, measured.value, "<=", target, f"± {measured.error:.1f}{'; ' if detail else ''}{detail}")


def cc(name: str, sources: Command, cwd: Path, *flags: str) -> Path:
    """Builds a program in cwd, unless it is there."""
    if not (cwd / name).exists():
        compiler = "c++" if str(sources[0]).endswith(".cc") else "cc"
        output([compiler, "-O2", "-D_GNU_SOURCE", f"-I{ROOT}", "-o", name, *sources, *flags], cwd)
    return cwd / name


def versus(what: str, ours: Command, theirs: Command, target: float, cwd: Path,
           runs: int = 5) -> tuple[Timing, Timing]:
    """Prints how many times faster ours is."""
    mine, peer = race([ours, theirs], cwd, runs)
    figure(what, peer.seconds / mine.seconds, ">=", target,
           f"{mine.seconds:.3f} s against {peer.seconds:.3f} s")
    return mine, peer


def many_functions(name: str, count: int, cwd: Path) -> Path:
    """A real program that runs through that many small functions, with symbols f0, f1, ..."""
    body = ".Lloop\\@: dec %eax; jnz .Lloop\\@; ret" if os.uname().machine == "x86_64" else \
        ".Lloop\\@: subs w0, w0, 1; b.ne .Lloop\\@; ret"
    start = "mov %edi, %eax" if os.uname().machine == "x86_64" else "nop"
    (cwd / f"{name}.s").write_text(
        f".macro function name\n.text\n.p2align 4\n.globl \\name\n.type \\name, %function\n"
        f"\\name: {start}\n{body}\n.size \\name, . - \\name\n.data\n.quad \\name\n.endm\n"
        ".data\n.p2align 3\n.globl table\ntable:\n" + "".join(f"function f{i}\n" for i in range(count)) +
        '.quad 0\n.section .note.GNU-stack, "", %progbits\n')
    (cwd / "through.c").write_text(
        "extern void (*table[])(int);\n"
        "int main(void) { for (int i = 0; table[i]; i++) table[i](50000); }\n")
    return cc(name, ["through.c", f"{name}.s"], cwd, "-no-pie")
