"""Attaching to Redis under load, beside perf; what --wall costs; and a long run in periods."""
import json
import re
import statistics
import shutil
import subprocess
import time
from pathlib import Path

from harness import PROF, RECORD, ROOT, Command, cc, check, figure, output, rows

SECONDS = 5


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


def percent_fewer(commands: list[Command], cwd: Path, rounds: int = 7) -> list[float]:
    """Each is set against the seconds before and after it."""
    kept: list[list[float]] = [[] for _ in commands]
    before = rate_during(["sleep", "1.5"], cwd)
    for _ in range(rounds):
        for ratios, command in zip(kept, commands):
            rate, after = rate_during(command, cwd), rate_during(["sleep", "1.5"], cwd)
            ratios.append(2 * rate / (before + after))
            before = after
    return [100 - 100 * statistics.median(ratios) for ratios in kept]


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
        figure("  percent fewer requests", ours, "<=", 3, f"perf record: {theirs:.1f}; with --stacks --wall: {whole:.1f}")
        check(load.poll() is None and "total_error_replies:0" in redis(cwd, "info", "stats"), "a request failed")
    finally:
        load.kill()
        server.kill()


def idle_pool(service: Path, cwd: Path) -> None:
    with subprocess.Popen([service, "pool", "14"], stdout=subprocess.PIPE) as server:
        time.sleep(1)
        timed = ["time", "-f", "%U %S %e", "-o", "took", RECORD, "--wall", "-p", str(server.pid), "--duration=10"]
        output(timed, cwd)
    user, system, wall = map(float, (cwd / "took").read_text().split())
    waited = float(rows(["--time=wait", "--match=idle"], cwd)[0]["self_seconds"])
    check(abs(waited / 1000 / 10 - 1) < 0.02, "the idle threads' waits")
    figure("--wall with 1,000 idle threads: percent of a core", 100 * (user + system) / wall, "<=", 5)


def waits(service: Path, cwd: Path) -> None:
    for clock in "perf", "timer":
        told = dict(map(str.split, output([RECORD, "--wall", f"--clock={clock}", service, "waits", "5"], cwd).splitlines()))
        got = {r["name"]: float(r["self_seconds"]) for r in rows(["--time=wall"], cwd)}
        figure(f"wall time, {clock} clock: worst percent from a function's own",
               max(abs(100 * got[name] / float(own) - 100) for name, own in told.items()), "<=", 10)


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
    attached(cwd)
    service = cc("service", [ROOT / "test" / "programs" / "service.c"], cwd, "-pthread")
    idle_pool(service, cwd)
    waits(service, cwd)
    for options in "--clock=perf --wall --stacks", "--clock=timer --wall --stacks", "--calls":
        periods(service, options, cwd)
