"""How time and memory grow from a usual job to one ten times its size."""
import os
import shutil
from pathlib import Path

from harness import PROF, PROGRAMS, RECORD, Command, cc, check, figure, output, race, rows
from report import solaris_profile

import elf
from mon import Mon


def tenfold(what: str, usual: Command, large: Command, cwd: Path, memory_target: float = 10) -> None:
    a, b = race([usual, large], cwd, 3)
    figure(f"{what}: time", b.seconds / a.seconds, "<=", 10, f"{a.seconds:.3f} s to {b.seconds:.3f} s")
    figure("  memory", b.peak_mb / a.peak_mb, "<=", memory_target, f"{a.peak_mb:.0f} MB to {b.peak_mb:.0f} MB")


def reloaded_modules(count: int, cwd: Path) -> Command:
    """Each library is loaded, and later loaded again elsewhere; samples follow each load."""
    mon = Mon()
    for i in range(count):
        elf.write(cwd / f"l{i}.so", [(f"g{k}", 0x1000 + 64 * k, 64) for k in range(200)], origin=0, shared=True)
    for load in range(2 * count):
        start = 2**32 + load * 2**20
        mon.module(f"l{load % count}.so", start, start + 2**16).samples([start + 0x1000 + 12 * k for k in range(1000)])
    mon.write(cwd / f"modules-{count}")
    arguments = ["-m", f"modules-{count}", "calls"]
    check(sum(int(r["samples"]) for r in rows(arguments, cwd)) == 2000 * count, "the modules' samples")
    return [PROF, *arguments]


def ranks(count: int, cwd: Path) -> Command:
    os.mkdir(cwd / f"ranks-{count}")
    for i in range(count):
        shutil.copy(cwd / "mon.out", cwd / f"ranks-{count}" / str(i))
    check(rows(["-m", f"ranks-{count}", "--match=^first$"], cwd)[0]["calls"] == str(count * 2 * 10**8), "the sum")
    return [PROF, "-m", f"ranks-{count}"]


def run(cwd: Path) -> None:
    usual = [PROF, *solaris_profile(50_000_000, 100_000, cwd)]
    tenfold("50 to 500 million samples", usual, [PROF, *solaris_profile(500_000_000, 100_000, cwd)], cwd, 1.1)
    os.remove(cwd / "500000000-100000.out")
    tenfold("100,000 to a million functions", usual, [PROF, *solaris_profile(50_000_000, 1_000_000, cwd)], cwd)

    calls = cc("calls", [PROGRAMS / "calls.c"], cwd, "-p", "-pthread")
    tenfold("100 to 1,000 modules, each re-loaded", reloaded_modules(100, cwd), reloaded_modules(1000, cwd), cwd)
    output([RECORD, calls, "2", str(10**8)], cwd)
    tenfold("100 to 1,000 profiles summed", ranks(100, cwd), ranks(1000, cwd), cwd)
    plain = cc("no-hooks", [PROGRAMS / "calls.c"], cwd, "-pthread")
    few, many = race([[plain, "1000", "50000"], [plain, "10000", "50000"]], cwd, 3)
    print(f"1,000 to 10,000 threads, unrecorded: time {many.seconds / few.seconds:.1f}")
    for clock in "perf", "timer":
        record = [RECORD, f"--clock={clock}", calls]
        tenfold(f"1,000 to 10,000 threads, {clock} clock", [*record, "1000", "50000"], [*record, "10000", "50000"], cwd)
        check(rows(["--match=^first$"], cwd)[0]["calls"] == str(10000 * 50000), "the threads' calls")
