"""A long run in periods: whether they add up, and whether the recorder grows."""
import json
import re
import shutil
import subprocess
import time
from pathlib import Path

from harness import PROF, RECORD, cc, figure, output
from services import SAMPLED


def periods(service: Path, options: str, cwd: Path) -> None:
    def resident_mb(pid: int) -> float:
        return int(re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024

    with subprocess.Popen([RECORD, *options.split(), "--every=500ms", "-o", "periods", service, "churn", "41"],
                          cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as recorder:
        sizes = []
        for pause in 10, 30:
            time.sleep(pause)
            sizes.append(resident_mb(recorder.pid))
        used = float(recorder.communicate()[0])
    total = json.loads(output([PROF, "--format=json", "-m", "periods"], cwd))["totals"]["self"]
    shutil.rmtree(cwd / "periods")
    figure(f"80 periods, {options}: percent off", abs(100 * total / used - 100), "<=", 2)
    figure("  memory at the end, over that at the 20th", sizes[1] / sizes[0], "<=", 1.1, f"{sizes[0]:.1f} MB to {sizes[1]:.1f} MB")


def run(cwd: Path) -> None:
    service = cc("service", [SAMPLED / "service.c"], cwd, "-pthread")
    for options in "--clock=perf --wall --stacks", "--clock=timer --wall --stacks", "--calls":
        periods(service, options, cwd)
