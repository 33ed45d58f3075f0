"""What --calls and --calls=arcs cost on programs from Debian, beside sampling alone."""
import functools
import os
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable

import duktape
import postgresql
from harness import PROGRAMS, RECORD, Command, Percent, cc, check, cpu_together, output, percent, percent_figure, race, rows

Workload = Callable[[int], Command]  # a job, done that many times over
SECONDS = 0.85  # of one unrecorded run
ROUNDS = 5


def compilation(cwd: Path, functions: int) -> Command:
    (cwd / "small.cc").write_text("#include <map>\n#include <string>\n#include <vector>\n" + "".join(
        f"struct s{i} {{ int n; }};\n"
        f"int f{i}(std::map<std::string, std::vector<s{i}>> m) {{ return m[\"a\"].at(1).n; }}\n" for i in range(functions)))
    output(["c++", "-E", "-o", "small.ii", "small.cc"], cwd)
    return [output(["c++", "-print-prog-name=cc1plus"], cwd).strip(), "-quiet", "-O2", "-fpreprocessed",
            "-frandom-seed=1", "small.ii", "-o", "-"]


def workloads(cwd: Path) -> dict[str, Workload]:
    os.environ["PYTHONHASHSEED"] = "1"
    rng = random.Random(1)
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 9))) for _ in range(5000)]
    (cwd / "text").write_text("\n".join(" ".join(rng.choices(words, k=12)) for _ in range(60000)))
    return {
        "Lua": lambda times: ["lua5.4", "-e", f"for i = 1, {times} do dofile('{PROGRAMS / 'workload.lua'}') end"],
        "Python": lambda times: ["/usr/bin/python3", "-S", "-c",
                                 f"print(sum(len(str(i * i).split('1')) for i in range({1500000 * times})))"],
        "SQLite": lambda times: ["sqlite3", ":memory:", *[f".read {PROGRAMS / 'workload.sql'}", "DROP TABLE t"] * times],
        "cc1plus": lambda times: compilation(cwd, 3 * times - 2),
        "xz, 2 threads": lambda times: ["xz", "-T2", "-1", "--block-size=1MiB", "-c", *["text"] * times],
        "zstd": lambda times: ["zstd", "-q", "-12", "-c", *["text"] * times],
        "ripgrep": lambda times: ["rg", "-j1", "--no-mmap", "-o", "-n", r"\b(\w+)a\s+\w*e", *["text"] * times],
    }


def slow_down(option: str, command: Command, cwd: Path) -> tuple[Percent, Percent]:
    """With the recorder's own time, and without. Only two copies share the CPU, since more would stretch the
    run and so multiply what the recorder does by the clock."""
    whole, own = [], []
    for _ in range(ROUNDS):
        plain, recorded = cpu_together([command, [RECORD, option, *command]], cwd)
        usage = rows(["--usage"], cwd)[0]
        whole.append(recorded / plain)
        own.append((float(usage["user_seconds"]) + float(usage["system_seconds"])) / plain)
    return percent(whole), percent(own)


def cost(name: str, workload: Workload, cwd: Path) -> int:
    """Prints the program's figures, and returns how many times over it did its job."""
    once = workload(1)
    for option in "--calls=arcs", "--calls":  # these fill the cache of plans
        cpu_together([[RECORD, option, *once]], cwd)
    seconds, = cpu_together([once], cwd)
    rate = sum(int(r["calls"] or 0) for r in rows([], cwd)) / seconds / 1e6
    check(rate > 0, f"{name}'s calls")
    times = max(1, round(SECONDS / seconds))
    command = workload(times)
    floor, floor_own = slow_down("--clock=auto", command, cwd)
    print(f"{name} makes {rate:.0f} million calls a second. Percent slower with sampling alone: {floor}; "
          f"the program itself {floor_own}")
    for option, target in ("--calls", 3 if rate < 10 else 20), ("--calls=arcs", 50):
        whole, own = slow_down(option, command, cwd)
        percent_figure(f"  {name} with {option}", whole, target, f"the program itself {own}")
    return times


def beside_pg(cwd: Path) -> None:
    def script(program: Path, times: int) -> Command:
        return duktape.command(program, 130, 30 * times)

    with ThreadPoolExecutor() as pool:
        builds = [pool.submit(duktape.build, "js", cwd), pool.submit(duktape.build, "pg", cwd, "-pg")]
    plain, hooked = (functools.partial(script, build.result()) for build in builds)
    times = cost("Duktape", plain, cwd)
    used = [cpu_together([plain(times), hooked(times)], cwd) for _ in range(ROUNDS)]
    print(f"  built with -pg, and glibc's mcount: {percent([slow / quick for quick, slow in used])}")


def threads(cwd: Path) -> None:
    program = cc("calls", [PROGRAMS / "calls.c"], cwd, "-pthread")
    one, two, plain_one, plain_two = race([[*record, program, str(n), str(10**8)]
                                           for record in ([RECORD, "--calls"], []) for n in (1, 2)], cwd, 2)
    output([RECORD, "--calls", program, "2", str(10**8)], cwd)
    check(rows(["--match=^first$"], cwd)[0]["calls"] == str(2 * 10**8), "two threads' calls")
    print(f"two busy threads take {two.seconds / one.seconds:.2f} of the time of one; "
          f"unrecorded, {plain_two.seconds / plain_one.seconds:.2f}")


def run(cwd: Path) -> None:
    for name, workload in workloads(cwd).items():
        cost(name, workload, cwd)
    beside_pg(cwd)
    postgresql.beside_sampling(cwd, 5)
    threads(cwd)
