"""Attaching to Redis under load, beside perf; and what --wall costs, and how true it is."""
import os
import re
import subprocess
import time
from pathlib import Path

from harness import RECORD, ROOT, Command, Percent, cc, check, figure, output, percent, percent_figure, rows

SECONDS = 3
SAMPLED = ROOT / "test" / "programs" / "sampled"


def used_seconds(pid: int) -> float:
    """The kernel's accounting of all its threads."""
    return sum(int(task.read_text().split()[0]) for task in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def redis(cwd: Path, *words: str) -> str:
    return output(["redis-cli", "-s", cwd / "socket", *words], cwd)


def served(cwd: Path) -> int:
    return int(re.findall(r"total_commands_processed:(\d+)", redis(cwd, "info", "stats"))[0])


def rate_during(command: Command, cwd: Path) -> float:
    before, start = served(cwd), time.perf_counter()
    output(command, cwd)
    return (served(cwd) - before) / (time.perf_counter() - start)


def percent_fewer(commands: list[Command], cwd: Path, rounds: int = 5) -> list[Percent]:
    """Each is set against the seconds before and after it."""
    kept: list[list[float]] = [[] for _ in commands]
    before = rate_during(["sleep", "1"], cwd)
    for _ in range(rounds):
        for ratios, command in zip(kept, commands):
            rate, after = rate_during(command, cwd), rate_during(["sleep", "1"], cwd)
            ratios.append(2 - 2 * rate / (before + after))
            before = after
    return [percent(ratios) for ratios in kept]


def beside_perf(pid: int, cwd: Path) -> None:
    before = used_seconds(pid)
    output([RECORD, "-p", str(pid), f"--duration={SECONDS}"], cwd)
    used = used_seconds(pid) - before
    ours = rows([], cwd)
    total = sum(float(r["self_seconds"]) for r in ours)
    figure("Redis, attached: percent from the kernel's total", abs(100 * total / used - 100), "<=", 5,
           f"{total:.2f} s against {used:.2f} s")
    # We give kernel time to the function that entered the kernel, which is perf's innermost user frame.
    output(["perf", "record", "-o", "perf.data", "-e", "cpu-clock", "-F", "1000", "-g", "--user-callchains",
            "-p", str(pid), "sleep", str(SECONDS)], cwd)
    frames = [block.split()[0] for block in output(["perf", "script", "-F", "sym,ip", "--max-stack=1"], cwd).split("\n\n")
              for block in [block.strip().partition(" ")[2]] if block]
    theirs = sorted(set(frames) - {"[unknown]"}, key=frames.count, reverse=True)[:5]
    leading = [r["name"] for r in ours if r["name"][0] != "<"]
    same = sum(any(name.endswith(mine) for mine in leading[:8]) for name in theirs)
    figure("  of perf's five leading functions, among our eight", same, ">=", 5, " ".join(leading[:5]))


def attached(cwd: Path) -> None:
    port = str(20000 + cwd.stat().st_ino % 10000)
    server = subprocess.Popen(["redis-server", "--bind", "127.0.0.1", "--port", port, "--unixsocket", cwd / "socket",
                               "--save", ""], cwd=cwd, stdout=subprocess.DEVNULL)
    time.sleep(1)
    check(server.poll() is None, f"Redis could not listen on port {port}")
    load = subprocess.Popen(["redis-benchmark", "-h", "127.0.0.1", "-p", port, "-l", "-q", "-P", "8", "-r", "10000",
                             "-n", "1000000000", "-t", "set"], stdout=subprocess.DEVNULL)
    try:
        time.sleep(1)
        beside_perf(server.pid, cwd)
        attach: Command = [RECORD, "-p", str(server.pid), f"--duration={SECONDS}"]
        peer: Command = ["perf", "record", "-o", "perf.data", "-e", "cpu-clock", "-F", "250", "-p", str(server.pid), "sleep", str(SECONDS)]
        ours, theirs, whole = percent_fewer([attach, peer, [*attach, "--stacks", "--wall"]], cwd)
        percent_figure("  percent fewer requests", ours, 3, f"perf record: {theirs}; with --stacks --wall: {whole}")
        check(load.poll() is None and "total_error_replies:0" in redis(cwd, "info", "stats"), "a request failed")
    finally:
        load.kill()
        server.kill()


def idle_pool(service: Path, cwd: Path) -> None:
    def percent_of_core(*recorder: str) -> float:
        output(["time", "-f", "%U %S %e", "-o", "took", *recorder], cwd)
        user, system, wall = map(float, (cwd / "took").read_text().split())
        return 100 * (user + system) / wall

    with subprocess.Popen([service, "pool", "25"], stdout=subprocess.PIPE) as server:
        time.sleep(1)
        attach = [str(RECORD), "-p", str(server.pid), "--duration=10"]
        floor, cost = percent_of_core(*attach), percent_of_core(*attach, "--wall")
        server.kill()
    waited = float(rows(["--time=wait", "--match=idle"], cwd)[0]["self_seconds"])
    check(abs(waited / 1000 / 10 - 1) < 0.02, "the idle threads' waits")
    figure("--wall with 1,000 idle threads: percent of a core", cost, "<=", 3, f"without --wall: {floor:.1f}")


def worst_percent(recorded: Command, kind: str, cwd: Path) -> float:
    """How far a function's self or total wall time is, at worst, from what the program says."""
    told = dict(map(str.split, output([RECORD, "--wall", *recorded], cwd).splitlines()))
    got = {r["name"]: float(r[f"{kind}_seconds"]) for r in rows(["--time=wall", *["--total"] * (kind == "total")], cwd)}
    return max(abs(100 * got[name] / float(own) - 100) for name, own in told.items())


def mixed_waits(waiter: Path, crowd: int, cwd: Path) -> None:
    """With a crowd, the program shares its CPU with that many others that never wait."""
    pinned = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
    others = [subprocess.Popen([*pinned, "timeout", "60", "sh", "-c", "while :; do :; done"]) for _ in range(crowd)]
    try:
        for clock in "perf", "timer":
            off = [worst_percent(["--stacks", f"--clock={clock}", *pinned, waiter, "mixed", "2"], "total", cwd) for _ in range(3)]
            figure(f"reads, faults and sleeps beside {crowd} others, {clock} clock: the same", max(off), "<=", 10,
                   "the worst of " + ", ".join(f"{each:.1f}" for each in off))
    finally:
        for other in others:
            other.terminate()


def run(cwd: Path) -> None:
    attached(cwd)
    service = cc("service", [SAMPLED / "service.c"], cwd, "-pthread")
    idle_pool(service, cwd)
    for clock in "perf", "timer":
        figure(f"wall time, {clock} clock: worst percent from a function's own",
               worst_percent([f"--clock={clock}", service, "waits", "3"], "self", cwd), "<=", 10)
    output(["dd", "if=/dev/urandom", "of=pages", "bs=1M", "count=8", "oflag=direct"], cwd)
    for crowd in 0, 3:
        mixed_waits(cc("waiter", [SAMPLED / "waiter.c"], cwd, "-pthread"), crowd, cwd)
