"""--calls on programs from Debian: what it counts, beside callgrind."""
import bisect
import collections
import os
import re
import struct
import subprocess
from pathlib import Path

from calls import workloads
from harness import PROF, RECORD, Command, check, figure, output, wall_seconds

Place = tuple[str, int]  # a file, and a link-time address


def recorded_calls(profile: Path) -> tuple[collections.Counter[Place], set[Place]]:
    """The calls by address, which no report gives for a stripped file; and what was left alone."""
    data, at, modules = profile.read_bytes(), 16, []
    calls: collections.Counter[Place] = collections.Counter()
    left = set()
    while at < len(data):
        kind, _, size = struct.unpack_from("=IIQ", data, at)
        extension = struct.unpack_from("=I", data, at + 24)[0] if kind == 0xFFFFFFFF else 0
        if extension == 2:
            modules.append((*struct.unpack_from("=3Q", data, at + 32), data[at + 152:at + size].split(b"\0")[0].decode()))
        elif extension == 14:
            ranges, count = struct.unpack_from("=2Q", data, at + 48)
            entry = at + 64 + 16 * ranges
            for _ in range(count):
                left.add((modules[-1][3], struct.unpack_from("=Q", data, entry)[0]))
                entry = data.index(0, data.index(0, entry + 8) + 1) + 1
        elif kind == 2:
            for *_, to, count, _ in struct.iter_unpack("=6Q", data[at + 24:at + size]):
                calls.update({(path, to - start + origin): count for start, end, origin, path in modules if start <= to < end})
        at += size
    return calls, left


def callgrind_calls(command: Command, entries: list[Place], cwd: Path) -> tuple[collections.Counter[Place], float]:
    """Without symbols callgrind takes a tail call for a jump, so jumps from one function to another are added."""
    seconds = wall_seconds(["valgrind", "--tool=callgrind", "--callgrind-out-file=callgrind.out", "--dump-instr=yes",
                            "--collect-jumps=yes", "--compress-pos=no", "--compress-strings=no", "--skip-plt=no", *command], cwd)
    calls: collections.Counter[Place] = collections.Counter()
    own = called = ""
    lines = iter((cwd / "callgrind.out").read_text(errors="replace").splitlines())
    for line in lines:
        key, _, value = line.partition("=")
        if key == "ob":
            own = value
        elif key == "cob":
            called = value
        elif key in ("calls", "jump", "jcnd"):
            count, address = value.split()[:2]
            target, source = (called or own, int(address, 16)), (own, int(next(lines).split()[0], 16))
            if key == "calls" or entries[bisect.bisect(entries, source) - 1] != target:
                calls[target] += int(count.split("/")[0])
            called = ""
    return calls, seconds


def coverage(cwd: Path) -> tuple[int, int]:
    """How many functions mon.out has counts for, and of how many. ifunc resolvers are left out."""
    summary = output([PROF, "-s"], cwd)
    counted, uncounted = (sum(map(int, re.findall(rf"Functions {what} +(\d+)", summary))) for what in ("counted", "not counted"))
    return counted, counted + uncounted - output([PROF, "--uncounted"], cwd).count("variant")


def beside_callgrind(name: str, command: Command, cwd: Path) -> None:
    alone = subprocess.run(command, cwd=cwd, capture_output=True, check=True).stdout
    check(subprocess.run([RECORD, "--calls", *command], cwd=cwd, capture_output=True, check=True).stdout == alone, name)
    counted, functions = coverage(cwd)
    ours, left = recorded_calls(cwd / "mon.out")
    theirs, seconds = callgrind_calls(command, sorted({*ours, *left}), cwd)
    figure(f"{name}: percent of functions counted", 100 * counted / functions, ">=", 99, f"{counted} of {functions}")
    missed = sum(theirs[place] for place in left)
    figure("  percent of calls counted", 100 - 100 * missed / (missed + sum(ours.values())), ">=", 99.9)
    differing = sorted((place for place in ours if ours[place] != theirs[place]), key=lambda p: -abs(ours[p] - theirs[p]))
    print(f"  equal to callgrind ({seconds / wall_seconds(command, cwd):.0f} times slower) in "
          f"{len(ours) - len(differing)} of {len(ours)}; the differences are "
          f"{100 * sum(abs(ours[p] - theirs[p]) for p in differing) / sum(ours.values()):.3f}% of the calls, and "
          f"{sum('/libc.so' in path for path, _ in differing)} are in libc")
    for path, address in differing[:int(os.environ.get("DIFFERENCES", 3))]:
        print(f"    {Path(path).name} {address:#x}: {ours[path, address]} against {theirs[path, address]}")


def run(cwd: Path) -> None:
    for name, workload in workloads(cwd).items():
        beside_callgrind(name, workload(1), cwd)
