"""What the benchmarks share: timing whole processes, and printing ratios beside their targets."""
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence, Union

ROOT = Path(__file__).resolve().parent.parent
BUILD = (ROOT / os.environ.get("BUILD", "build")).resolve()
PROF, RECORD, DIFF = BUILD / "prof", BUILD / "prof-record", BUILD / "prof-diff"
sys.path.insert(0, str(ROOT / "test" / "lib"))  # the fixture writers

Command = Sequence[Union[str, Path]]
missed: list[str] = []


@dataclass
class Timing:
    seconds: float
    peak_mb: float


def output(command: Command, cwd: Path) -> str:
    """The standard output of a command that must succeed."""
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, command))}: exit {done.returncode}\n{done.stderr}")
    return done.stdout


def wall_seconds(command: Command, cwd: Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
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
