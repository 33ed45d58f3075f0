"""Records a program that forks, throws and loads plug-ins, and kills it at random moments."""
import os
import random
import signal
import subprocess
import time
from pathlib import Path

from harness import PROF, PROGRAMS, RECORD, cc, figure, output

TRIALS = 200


def trial(options: list[str], expected: str, delay: float, number: int, cwd: Path) -> str:
    """What went wrong, or ""."""
    (cwd / "mon.out").unlink(missing_ok=True)
    recorder = subprocess.Popen([RECORD, *options, "./chaos"], cwd=cwd, stdout=subprocess.PIPE,
                                stderr=subprocess.DEVNULL, text=True, start_new_session=True)
    assert recorder.stdout
    printed = recorder.stdout.readline()
    program = int(Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()[0])
    time.sleep(delay)
    try:
        os.kill(program, number)
        recorder.wait(20)
    except ProcessLookupError:
        recorder.wait(20)
    except subprocess.TimeoutExpired:
        os.killpg(recorder.pid, signal.SIGKILL)
        return "hang"
    printed += recorder.stdout.read()
    if not expected.startswith(printed) or recorder.returncode != (128 + number if printed != expected else recorder.returncode):
        return f"changed result, status {recorder.returncode}"
    report = subprocess.run([PROF, "--counts"], cwd=cwd, capture_output=True, text=True)
    return "" if report.returncode == 0 and "plugin_work" in report.stdout else "unreadable profile"


def run(cwd: Path) -> None:
    cc("plugin.so", [PROGRAMS / "chaos.cc"], cwd, "-pg", "-DPLUGIN", "-fPIC", "-shared")
    cc("chaos", [PROGRAMS / "chaos.cc"], cwd, "-pg", "-pthread")
    cc("plain", [PROGRAMS / "chaos.cc"], cwd, "-pthread")
    start = time.perf_counter()
    expected = output(["./plain"], cwd)
    seconds = time.perf_counter() - start
    rng = random.Random(1)
    for clock in "perf", "timer":
        faults = [trial([f"--clock={clock}", *["--stacks"] * (i % 2)], expected, rng.uniform(0, seconds),
                        rng.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGINT]), cwd) for i in range(TRIALS)]
        figure(f"faults in {TRIALS} kills, {clock} clock", sum(map(bool, faults)), "<=", 0, " ".join(set(faults)))
