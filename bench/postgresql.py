"""What --calls costs PostgreSQL under pgbench. The servers listen only on sockets in a private folder."""
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from harness import RECORD, Command, Percent, check, cpu_together, output, percent, percent_figure, rows

WAYS = [[], ["--clock=auto"], ["--calls"]]
# Clients, the transactions of each, and other options.
LOADS: dict[str, tuple[int, int, list[str]]] = {
    "PostgreSQL: percent fewer transactions": (4, 400, []),
    "  with a fork for each transaction": (1, 25, ["--connect"]),
}
# The server refuses to run as root.
AS_USER = [] if os.geteuid() else ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]


def tool(name: str) -> Path:
    return max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))


def client(name: str, home: Path, number: int, *arguments: str) -> Command:
    return [tool(name), "-h", home, "-p", str(5432 + number), "-U", "bench", *arguments]


def start(home: Path, number: int, cwd: Path) -> "subprocess.Popen[bytes]":
    """It runs on the CPU that cpu_together uses."""
    recorder: Command = [RECORD, *WAYS[number], "-o", cwd / f"postgres{number}.out"] if WAYS[number] else []
    settings = ["listen_addresses=", f"unix_socket_directories={home}", f"port={5432 + number}", "fsync=off", "autovacuum=off"]
    server = subprocess.Popen(["taskset", "-c", str(max(os.sched_getaffinity(0))), *recorder, *AS_USER, tool("postgres"),
                               "-D", str(number), *(f"--{setting}" for setting in settings)], cwd=home, stderr=subprocess.DEVNULL)
    while subprocess.run(client("pg_isready", home, number, "-q")).returncode:
        check(server.poll() is None, "PostgreSQL did not start")
        time.sleep(0.1)
    return server


def used_seconds(pid: int) -> float:
    """Of a process and all its descendants, living or not."""
    try:
        tasks = list(Path(f"/proc/{pid}/task").iterdir())
        ended = sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]))
        return ended / os.sysconf("SC_CLK_TCK") + sum(
            int((task / "schedstat").read_text().split()[0]) / 1e9 +
            sum(used_seconds(int(child)) for child in (task / "children").read_text().split()) for task in tasks)
    except (FileNotFoundError, ProcessLookupError):
        return 0


def percent_fewer(number: int, servers: list[int], load: list[str], home: Path, rounds: int) -> Percent:
    """Of one server, beside the first. A CPU's transactions a second are the inverse of what one costs in all."""
    pair, lost = (0, number), []
    for _ in range(rounds):
        before = [used_seconds(servers[each]) for each in pair]
        clients = cpu_together([client("pgbench", home, each, "-n", *load, "postgres") for each in pair], home)
        time.sleep(0.15)  # for the backends to end, and their counts to be read
        plain, recorded = (own + used_seconds(servers[each]) - was for own, each, was in zip(clients, pair, before))
        lost.append(1 - plain / recorded)
    return percent([1 + share for share in lost])


def beside_sampling(cwd: Path, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        if AS_USER:
            shutil.chown(home, "nobody")
        output([*AS_USER, tool("initdb"), "--no-sync", "--locale=C", "-A", "trust", "-U", "bench", "0"], home)
        for number in range(1, len(WAYS)):
            output(["cp", "-a", "0", str(number)], home)
        servers = []
        try:
            for number in range(len(WAYS)):
                servers.append(start(home, number, cwd))
                output(client("pgbench", home, number, "--initialize", "postgres"), home)
            for what, (clients, each, options) in LOADS.items():
                load = [f"-c{clients}", f"-t{each}", *options]
                floor, counts = (percent_fewer(number, [s.pid for s in servers], load, home, rounds) for number in (1, 2))
                percent_figure(what, counts, 15, f"sampling alone {floor}")
        finally:
            for running in home.glob("*/postmaster.pid"):
                os.kill(int(running.read_text().split()[0]), signal.SIGINT)
            for server in servers:
                server.wait()
    begun = rows(["-m", "postgres2.out", "--match=^BeginTransactionBlock$"], cwd)[0]["calls"]
    # Filling the tables takes one more.
    check(begun == str(rounds * sum(clients * each for clients, each, _ in LOADS.values()) + 1), "the transactions begun")
