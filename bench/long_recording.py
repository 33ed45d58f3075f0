"""The size of a recording of millions of samples."""
import json
from pathlib import Path

from harness import PROF, PROGRAMS, RECORD, cc, check, figure, output


def run(cwd: Path) -> None:
    calls = cc("calls", [PROGRAMS / "calls.c"], cwd, "-pg", "-pthread")
    output([RECORD, "-F", "10000", calls, "2", str(15 * 10**9)], cwd)
    used = json.loads(output([PROF, "--format=json"], cwd))["totals"]
    check(abs(used["self"] / used["cpu_seconds_used"] - 1) < 0.05, "the total of a long recording")
    figure("a long recording: MB", (cwd / "mon.out").stat().st_size / 2**20, "<=", 2, f"{used['samples']} samples")
