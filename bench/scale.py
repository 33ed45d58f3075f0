"""How time and memory grow from a usual job to one ten times its size."""
import os
import shutil
from pathlib import Path

from harness import PROF, PROGRAMS, RECORD, Command, cc, check, figure, output, race, rows
from report import solaris_profile

import elf
from mon import Mon

HEADER_BYTES = 16


def tenfold(what: str, usual: Command, large: Command, cwd: Path, memory_target: float = 10) -> None:
    a, b = race([usual, large], cwd, 2)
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


def repeated(name: str, program: str, samples: int, cwd: Path) -> Command:
    """A profile with ten copies of another's objects."""
    with open(cwd / "tenfold.out", "wb") as out:
        for copy in range(10):
            with open(cwd / name, "rb") as part:
                part.seek(HEADER_BYTES if copy else 0)
                shutil.copyfileobj(part, out, 1 << 20)
    arguments = ["-m", "tenfold.out", program]
    check(sum(int(r["samples"]) for r in rows(arguments, cwd)) == 10 * samples, "the samples of ten copies")
    return [PROF, *arguments]


def run(cwd: Path) -> None:
    arguments = solaris_profile(50_000_000, 100_000, cwd)
    usual = [PROF, *arguments]
    tenfold("50 to 500 million samples", usual, repeated(*arguments[1:], 50_000_000, cwd), cwd, 1.1)
    os.remove(cwd / "tenfold.out")
    tenfold("100,000 to a million functions", usual, [PROF, *solaris_profile(50_000_000, 1_000_000, cwd)], cwd)

    calls = cc("calls", [PROGRAMS / "calls.c"], cwd, "-p", "-pthread")
    tenfold("100 to 1,000 modules, each re-loaded", reloaded_modules(100, cwd), reloaded_modules(1000, cwd), cwd)
    output([RECORD, calls, "2", str(10**8)], cwd)
    tenfold("100 to 1,000 profiles summed", ranks(100, cwd), ranks(1000, cwd), cwd)
