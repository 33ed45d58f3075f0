"""Writes directories of self-contained runs, for prof-diff."""
import os
from mon import Mon


def write(directory, runs, period_ns=10**7):
    """Each run maps a function's name to its (samples, calls)."""
    os.makedirs(directory, exist_ok=True)
    for number, functions in enumerate(runs):
        mon = Mon()
        names = b"".join(mon.pack("QQ", 2 * pc, 0) + name.encode() + b"\0\0" for pc, name in enumerate(functions, 1))
        costs = list(enumerate(functions.values(), 1))
        mon.extension(1, mon.pack("7Q", period_ns, 10**9, 0, 0, 0, 0, 0) + b"seconds\0\0\0")
        mon.extension(3, mon.pack("Q", len(costs)) + b"program\0" + names)
        mon.extension(7, mon.pack("Q", len(costs)) + b"".join(
            mon.pack("7Q", 0, 2 * pc, n * period_ns, n, 0, 0, 0) for pc, (n, _) in costs))
        mon.samples([]).calls([(0, 2 * pc, calls) for pc, (_, calls) in costs if calls])
        mon.extension(10, b"").write(f"{directory}/{number}")
