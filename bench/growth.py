"""How often prof-diff --growth is right about real programs.

GROWTH_SET is held-out (the default) or shaping, and GROWTH_LOADS is idle, busy or both (the default).
GROWTH_TRIALS is the number of trials of each job that must pass (1). If GROWTH_CACHE names a folder,
recordings are kept there, and a later run only judges them again."""
import json
import os
import re
import resource
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from growth_jobs import HELD_OUT, SHAPING, Job
from harness import DIFF, RECORD, check, figure

LEAST_SECONDS = 0.8
MOST_SECONDS = 30
WRITING = threading.Lock()


@dataclass
class Verdict:
    job: Job
    right: bool
    undecided: bool
    followed_advice: bool
    seconds: float


def write_input(job: Job, size: int, folder: Path) -> None:
    """Two trials of a job may want the same file at once."""
    with WRITING:
        if job.text and not (folder / f"in-{size}").exists():
            (folder / f"in-{size}").write_text(job.text(size))


def command(job: Job) -> list[str]:
    return [f"/usr/bin/{job.command[0]}", *job.command[1:]]


def cpu_seconds(job: Job, size: int, folder: Path) -> float:
    write_input(job, size, folder)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([word.replace("{size}", str(size)) for word in command(job)], cwd=folder, check=True,
                   stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def choose_sizes(job: Job, folder: Path) -> None:
    """Four doubling sizes, up to the first that takes LEAST_SECONDS."""
    if (folder / "sizes").exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    sizes = [125]
    while cpu_seconds(job, sizes[-1], folder) < LEAST_SECONDS or len(sizes) < 4:
        sizes.append(2 * sizes[-1])
    (folder / "sizes").write_text(json.dumps(sizes[-4:]))


def record(job: Job, runs: Path, sizes: list[int]) -> tuple[dict[str, Any], float]:
    """prof-diff's report, from the cached runs if there are any, and the seconds that recording and judging took."""
    for size in sizes:
        write_input(job, size, runs.parent)
    began = time.monotonic()
    if not (runs / "run-8.out").exists():
        subprocess.run([RECORD, "--calls", "--stacks", "--repeat=2", f"--sizes={','.join(map(str, sizes))}", "-o", runs,
                        *command(job)], cwd=runs.parent, check=True, stdin=subprocess.DEVNULL,
                       stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    done = subprocess.run([DIFF, "--growth", "--format=json", runs], capture_output=True, text=True)
    check(done.returncode in (0, 1), f"{job.name}: {done.stderr}")
    return json.loads(done.stdout), time.monotonic() - began


def trial(job: Job, runs: Path) -> Verdict:
    """As a user would, it follows the advice after "Cannot decide": once, to at most twice the size, and only if
    four times as long again would still be in time."""
    sizes = json.loads((runs.parent / "sizes").read_text())
    report, seconds = record(job, runs, sizes)
    advised = report["advised_sizes"]
    again = bool(report["undecided"] and advised and advised[-1] <= 2 * sizes[-1] and 5 * seconds <= MOST_SECONDS)
    if again:
        report, more = record(job, runs.with_name(f"{runs.name}-from-{advised[0]}"), advised)
        seconds += more
    names = [f"{row['name']} {row['called_by']}" for row in report["functions"] if row["regression"]][:3]
    right = any(re.search(job.cause, name) for name in names) if job.cause else not report["regression"]
    print(f"  {'right' if right else 'WRONG'} {seconds:5.1f} s  {job.name} {runs.name}{' (second sizes)' * again}: "
          f"{report['summary']}", flush=True)
    return Verdict(job, right, report["undecided"], again, seconds)


def doubts(verdicts: list[Verdict]) -> str:
    return f"{sum(v.followed_advice for v in verdicts)} needed second sizes, " \
           f"{sum(v.undecided for v in verdicts)} stayed undecided"


def run(scratch: Path) -> None:
    chosen = os.environ.get("GROWTH_SET", "held-out")
    jobs = {"shaping": SHAPING, "held-out": HELD_OUT}[chosen]
    cache = Path(os.environ.get("GROWTH_CACHE", scratch))
    passes = int(os.environ.get("GROWTH_TRIALS", 1))
    for job in jobs:
        choose_sizes(job, cache / job.name)
    for load in os.environ.get("GROWTH_LOADS", "idle,busy").split(","):
        trials = [(job, cache / job.name / f"{load}-{i}") for i in range(passes) for job in jobs
                  if not (i and job.cause)]
        # The other cores are kept busy by other trials.
        with ThreadPoolExecutor(os.cpu_count() if load == "busy" else 1) as pool:
            verdicts = list(pool.map(lambda pair: trial(*pair), trials))
        fast, others = [v for v in verdicts if v.job.cause], [v for v in verdicts if not v.job.cause]
        caught, alarms = sum(v.right for v in fast), sum(not v.right for v in others)
        figure(f"{chosen}, {load}: superlinear jobs failed with their cause, %", 100 * caught / len(fast), ">=", 90,
               f"{caught} of {len(fast)}; {doubts(fast)}")
        figure(f"{chosen}, {load}: false alarms, %", 100 * alarms / len(others), "<=", 5,
               f"{alarms} of {len(others)}; {doubts(others)}")
        figure(f"{chosen}, {load}: the longest trial, in seconds", max(v.seconds for v in verdicts), "<=", MOST_SECONDS)
