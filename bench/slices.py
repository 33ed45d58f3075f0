"""What the slices of time cost: in size, in the recorder's memory, and in a whole-run report."""
import json
import math
import os
import signal
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

import duktape
from harness import PROF, RECORD, Command, check, figure, output, peak_mb, race, rows

# At 10 kHz, the samples of two threads in ten minutes at the default rate, which is more than are stored one by one.
XZ_CPU_SECONDS = 130
SHORT_SECONDS = 2.5
RATES = 1000, 10000
SLICE_KINDS = 18, 19


def without_slices(path: Path) -> Path:
    """A copy of a recording, as it would be with no slices."""
    data = path.read_bytes()
    kept, at = [data[:16]], 16
    while at < len(data):
        size, = struct.unpack_from("=Q", data, at + 8)
        if data[at + 16:at + 24] != b"prof.ext" or struct.unpack_from("=I", data, at + 24)[0] not in SLICE_KINDS:
            kept.append(data[at:at + size])
        at += size
    path.with_suffix(".plain").write_bytes(b"".join(kept))
    return path.with_suffix(".plain")


@contextmanager
def running(command: Command, cwd: Path) -> Iterator[str]:
    """Gives the pid. The recorder attaches to it, so that the peak memory is not the command's."""
    process = subprocess.Popen(command, cwd=cwd, stdout=subprocess.DEVNULL, start_new_session=True)
    try:
        yield str(process.pid)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def recorder_mb(pid: str, rate: int, seconds: float, cwd: Path) -> float:
    (cwd / str(rate)).mkdir(exist_ok=True)
    return peak_mb([RECORD, "--stacks", "-F", str(rate), "-p", pid, f"--duration={seconds}"], cwd / str(rate))


def memory(js: Path, cwd: Path) -> None:
    """All of one process, since the size of a sample depends on where the kernel has put its stack."""
    with running(duktape.command(js, 10**9), cwd) as pid, ThreadPoolExecutor(len(RATES)) as pool:
        shorts, longs = (list(pool.map(lambda rate: recorder_mb(pid, rate, seconds, cwd), RATES))
                         for seconds in (SHORT_SECONDS, 10 * SHORT_SECONDS))
    for rate, short, long in zip(RATES, shorts, longs):
        figure(f"the recorder's memory at {rate} Hz, for ten times as long", long / short, "<=", 1.2, f"{short:.1f} MB to {long:.1f} MB")


def sizes(what: str, name: str, perf_sample_bytes: float, cwd: Path) -> int:
    samples = sum(int(r["samples"] or 0) for r in rows(["-m", name], cwd))
    check(samples == sum(int(r["samples"] or 0) for r in rows(["-m", name, "--from=0"], cwd)), f"the slices of {name}")
    size, plain = (cwd / name).stat().st_size, without_slices(cwd / name).stat().st_size
    stretch = json.loads(output([PROF, "-m", name, "--from=0", "--format=json"], cwd))["stretch"]
    figure(f"{what}: size over that with no slices", size / plain, "<=", 3,
           f"{size // 1024} KB against {plain // 1024} KB, for {samples} samples in "
           f"{math.ceil(stretch['end_seconds'] / stretch['slice_seconds'])} slices")
    figure("  times smaller than perf's", samples * perf_sample_bytes / size, ">=", 20)
    return samples


def run(cwd: Path) -> None:
    js = duktape.build("js", cwd)
    output(["perf", "record", "-o", "perf.data", "-e", "cpu-clock", "-F", "1000", "--call-graph", "dwarf",
            *duktape.command(js, 1000)], cwd)
    perf_sample_bytes = (cwd / "perf.data").stat().st_size / sum(int(r["samples"]) for r in rows(["-m", "perf.data"], cwd))

    memory(js, cwd)
    sizes("Duktape", "10000/mon.out", perf_sample_bytes, cwd)
    ours, plain = race([[PROF, "-m", "10000/mon.out"], [PROF, "-m", "10000/mon.plain"]], cwd, 10)
    figure("  a whole-run report: time over that with no slices", ours.seconds / plain.seconds, "<=", 1.05,
           f"{ours.seconds:.3f} s against {plain.seconds:.3f} s")

    (cwd / "input").write_bytes(js.read_bytes() * 64)
    output([RECORD, "--stacks", "-F", "10000", "-o", "xz.out", "sh", "-c",
            f"ulimit -t {XZ_CPU_SECONDS}; while cat input; do :; done | xz -T2 --block-size=4MiB >/dev/null; true"], cwd)
    check(sizes("xz -T2", "xz.out", perf_sample_bytes, cwd) > 2**20, "too few samples of xz for a long recording")
