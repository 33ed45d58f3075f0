"""The report's speed and memory, beside Solaris's method, nm and perf report."""
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duktape
from harness import (DIFF, PROF, PROGRAMS, RECORD, ROOT, Command, cc, check, figure, many_functions, output, peak_mb,
                     race, rows, versus, wall_seconds)

import elf


def solaris_profile(samples: int, functions: int, cwd: Path) -> list[str]:
    """Writes a profile and its program, checks prof's answer, and returns prof's arguments."""
    name, program = f"{samples}-{functions}.out", f"program-{functions}"
    elf.write(cwd / program, [(f"f{i}", 0x401000 + 64 * i, 64) for i in range(functions)])
    with open(cwd / name, "wb") as out:
        truth = subprocess.run([cc("samples", [PROGRAMS / "samples.c"], cwd, "-lm"), str(samples), str(functions)],
                               stdout=out, stderr=subprocess.PIPE, text=True, check=True).stderr
    (cwd / "truth").write_text(truth)
    got = [f"{r['name']} {r['samples']}" for r in rows(["-a", "-m", name, program], cwd)]
    check(got == truth.splitlines(), f"the samples of {name}")
    return ["-m", name, program]


def faster(what: str, ours: Command, peer_seconds: float, target: float, cwd: Path) -> None:
    """As versus, for a peer that is so slow that it has run only once."""
    seconds = min(wall_seconds(ours, cwd) for _ in range(3))
    figure(what, peer_seconds / seconds, ">=", target, f"{seconds:.3f} s against {peer_seconds:.3f} s")


def beside_solaris(arguments: list[str], cwd: Path) -> None:
    baseline = [cc("baseline", [PROGRAMS / "baseline.c"], cwd, "-lelf"), arguments[2], arguments[1]]
    start = time.perf_counter()
    answer = output(baseline, cwd)
    seconds = time.perf_counter() - start
    check(sorted(answer.splitlines()) == sorted((cwd / "truth").read_text().splitlines()), "the baseline")
    faster("50 million samples: times faster than Solaris's method", [PROF, *arguments], seconds, 40, cwd)
    mine, floor = race([[PROF, *arguments], [cc("floor", [PROGRAMS / "floor.c"], cwd, "-O3"), arguments[1]]], cwd)
    figure("  time over the floor's, which reads the file once", mine.seconds / floor.seconds, "<=", 1.5,
           f"{mine.seconds:.3f} s against {floor.seconds:.3f} s")
    faster("  on one core", ["taskset", "1", PROF, *arguments], seconds, 20, cwd)
    figure("  peak memory, MB", mine.peak_mb, "<=", 100)


def beside_nm(cwd: Path) -> None:
    program = cc("small", [ROOT / "demo" / "main.c", ROOT / "demo" / "primes.c"], cwd, "-p", "-pthread")
    output([RECORD, program], cwd)
    ours, nm = race([[PROF, "-g", "-m", "mon.out", program], ["nm", program]], cwd, 50)
    figure("a small profile: time over nm's", ours.seconds / nm.seconds, "<=", 3,
           f"{1000 * ours.seconds:.1f} ms against {1000 * nm.seconds:.1f} ms")


def record_both(command: list[str], cwd: Path) -> None:
    output([RECORD, "-F", "10000", *command], cwd)
    output(["perf", "record", "-o", "perf.data", "-e", "cpu-clock:u", "-F", "10000", *command], cwd)


def beside_perf(wide: Path, large: Path, cwd: Path) -> None:
    record_both([str(wide)], cwd)
    check(len(rows([], cwd)) > 10_000, "the rows of 200,000 functions")
    versus("200,000 functions: times faster than perf report", [PROF], ["perf", "report", "--stdio"], 1, cwd, 2)

    record_both(duktape.command(large, 10), cwd)
    check(len({r["line"] for r in rows(["--by=line"], cwd)}) > 300, "the lines of Duktape")
    faster("--by=line: times faster than perf report --sort srcline", [PROF, "--by=line"],
           wall_seconds(["perf", "report", "--stdio", "--sort", "srcline"], cwd), 10, cwd)


def inlines(program: Path, cwd: Path) -> None:
    output([RECORD, "--stacks", program, "300"], cwd)
    output(["perf", "record", "-o", "perf.data", "-e", "cpu-clock:u", "-F", "1000", "--call-graph", "dwarf", program, "300"], cwd)
    addresses, wrong = output(["python3", "-B", ROOT / "test" / "lib" / "beside_addr2line.py", program], cwd).split()
    check(wrong == "0", f"--inlines differs from addr2line at {wrong} of {addresses} addresses")
    faster("--inlines: times faster than perf report --inline", [PROF, "--inlines", "--total"],
           wall_seconds(["perf", "report", "--stdio", "--inline"], cwd), 10, cwd)


def many_runs(cwd: Path) -> None:
    arguments = solaris_profile(3_000_000, 100_000, cwd)
    for side in "base", "new":
        (cwd / side).mkdir()
        for number in range(100):
            (cwd / side / str(number)).symlink_to(cwd / arguments[1])
    figure("prof-diff, 100 runs a side of 100,000 functions: MB", peak_mb([DIFF, f"--program={arguments[2]}", "base", "new"],
                                                                         cwd), "<=", 300)


def run(cwd: Path) -> None:
    with ThreadPoolExecutor(2) as pool:
        large = pool.submit(duktape.build_large, cwd)
        json = pool.submit(cc, "json", [PROGRAMS / "json.cc"], cwd, "-g")
        samples = pool.submit(solaris_profile, 50_000_000, 100_000, cwd)
        wide = pool.submit(many_functions, "wide", 200_000, cwd)
    beside_solaris(samples.result(), cwd)
    beside_nm(cwd)
    beside_perf(wide.result(), large.result(), cwd)
    inlines(json.result(), cwd)
    many_runs(cwd)
