"""--heap on real programs, beside DHAT's totals and heaptrack's peak; and a leak planted in Redis."""
import bisect
import collections
import csv
import itertools
import os
import random
import re
import statistics
import subprocess
import time
from pathlib import Path
from typing import Callable, Iterable

from harness import DIFF, PROF, PROGRAMS, RECORD, Command, cc, check, figure, output, rows

LARGE = 0.05  # of the peak
RUNS = int(os.environ.get("HEAP_RUNS", 5))
HEAPTRACK_FRAMES = 62  # the most that it keeps of a stack
# The programs whose totals depend on their environment, addresses or timing, with the names of their processes.
VARYING = {"Perl": "perl", "Python": "python3", "cc1plus": "cc1plus", "clang": "clang", "Redis": "redis-server"}
Place = tuple[str, int]  # a file, and a link-time address
Runner = Callable[[Command], str]  # runs a workload under a tool, and gives its output


def redis(cwd: Path, *words: str) -> str:
    return output(["redis-cli", "-s", "socket", *words], cwd)


def start_redis(tool: Command, cwd: Path, *options: str) -> "subprocess.Popen[bytes]":
    server = subprocess.Popen([*tool, "redis-server", "--port", "0", "--unixsocket", "socket", "--save", "",
                               "--io-threads", "2", *options], cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while not (cwd / "socket").exists():
        check(server.poll() is None, "Redis did not start")
        time.sleep(0.05)
    return server


def serve(tool: Command, cwd: Path) -> str:
    with start_redis(tool, cwd) as server:
        try:
            with open(cwd / "commands") as commands:
                subprocess.run(["redis-cli", "-s", "socket", "--pipe"], cwd=cwd, stdin=commands, capture_output=True, check=True)
            answer = redis(cwd, "dbsize") + redis(cwd, "hget", "hash7", "field7") + redis(cwd, "flushall", "async")
            redis(cwd, "shutdown", "nosave")
            return answer
        except BaseException:
            server.terminate()
            raise


def workloads(cwd: Path) -> dict[str, Runner]:
    rng = random.Random(1)
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 9))) for _ in range(5000)]
    (cwd / "text").write_text("\n".join(" ".join(rng.choices(words, k=12)) for _ in range(3000)))
    (cwd / "words").write_text("\n".join(f"{word}\\w+" for word in words[:300]))
    (cwd / "commands").write_text("".join(f"SET key{i} {word * 9}\r\nHSET hash{i % 50} field{i} {word}\r\n"
                                          for i, word in enumerate(words * 2)))
    (cwd / "small.cc").write_text("#include <map>\nint f(std::map<int, int> m) { return m[1]; }\n")
    (cwd / "small.sql").write_text((PROGRAMS / "workload.sql").read_text().replace("200000", "20000"))
    output(["c++", "-E", "-o", "small.ii", "small.cc"], cwd)
    output(["clang++", "-E", "-o", "clang.ii", "small.cc"], cwd)
    commands: dict[str, Command] = {
        "Lua": ["lua5.4", "-e", "local t = {} for i = 1, 200000 do t[i % 50000] = {i, 'item' .. i} end print(#t)"],
        "Perl": ["perl", "-MPod::Text", "-MData::Dumper", "-e",
                 '$h{$_ % 9000} = [$_, "x$_"] for 1 .. 50000; print length Dumper(\\%h)'],
        "Python": ["/usr/bin/python3", "-BPS", "-c", "import argparse, ast, json, re\n"
                   "print([len(ast.dump(ast.parse(open(m.__file__).read()))) for m in (json, re, argparse)])"],
        "SQLite": ["sqlite3", ":memory:", ".read small.sql"],
        "cc1plus": [output(["c++", "-print-prog-name=cc1plus"], cwd).strip(), "-quiet", "-O2", "-fpreprocessed",
                    "-frandom-seed=1", "small.ii", "-o", "-"],
        "clang": ["clang", "-cc1", "-O2", "-S", "-fcxx-exceptions", "clang.ii", "-o", "-"],
        "ripgrep": ["rg", "-j1", "--no-mmap", "-c", "-f", "words", "text"],
    }

    fixed_pages = cc("fixed-pages.so", [PROGRAMS / "fixed-pages.c"], cwd, "-shared", "-fPIC")
    # What makes a program allocate the same in every run, and all through malloc.
    settings = {"cc1plus": [f"LD_PRELOAD={fixed_pages}"], "Perl": ["PERL_HASH_SEED=0"],
                "Python": ["PYTHONHASHSEED=0", "PYTHONMALLOC=malloc"]}

    def runner(name: str) -> Runner:
        return lambda tool: output(["env", *settings.get(name, []), *tool, *commands[name]], cwd)

    return {name: runner(name) for name in commands} | {"Redis": lambda tool: serve(tool, cwd)}


def dhat_totals(run_under: Runner, cwd: Path) -> tuple[int, ...]:
    """Bytes and blocks. Valgrind otherwise has libc free its own memory at the end."""
    run_under(["valgrind", "--tool=dhat", "--num-callers=4", "--dhat-out-file=dhat.out", "--log-file=dhat.log",
               "--run-libc-freeres=no", "--run-cxx-freeres=no"])
    found = re.findall(r"Total: +([\d,]+) bytes in ([\d,]+) blocks", (cwd / "dhat.log").read_text())[0]
    return tuple(int(number.replace(",", "")) for number in found)


def heaptrack_events(run_under: Runner, cwd: Path) -> list[tuple[int, list[Place], bool]]:
    """Each allocation and release: the block's size, its stack, innermost first, and whether it is a release.

    It reads heaptrack's raw data, which has addresses even for stripped programs. heaptrack's own C++ library
    allocates a pool for exceptions as it loads, which is left out unless the program has that library too.
    """
    run_under(["heaptrack", "--raw", "-o", "theirs"])
    ours = {r["module"] for r in rows(["--heap"], cwd)}
    program = ""
    stacks: list[list[Place]] = [[]]
    live: dict[str, tuple[int, list[Place]]] = {}
    events = []
    modules: list[tuple[int, str]] = []
    for line in output(["zstd", "-dc", "theirs.raw.zst"], cwd).splitlines():
        kind, *words = line.split() or [""]
        if kind == "x":
            program = words[1]
        elif kind == "m" and len(words) > 2:
            bisect.insort(modules, (int(words[2], 16), os.path.realpath(program if words[1] == "x" else words[1])))
        elif kind == "t":
            address = int(words[0], 16) - 1
            bias, path = modules[bisect.bisect(modules, (address, "")) - 1]
            stacks.append([(path, address - bias), *stacks[int(words[1], 16)]])
        elif kind == "+":
            stack = stacks[int(words[1], 16)]
            if "libstdc++" not in stack[0][0] or stack[0][0] in ours:
                live[words[2]] = int(words[0], 16), stack
                events.append((*live[words[2]], False))
        elif kind == "-" and words[0] in live:
            events.append((*live.pop(words[0]), True))
    return events


def held_at_peak(events: list[tuple[int, list[Place]]]) -> collections.Counter[tuple[Place, ...]]:
    levels = list(itertools.accumulate(size for size, _ in events))
    held: collections.Counter[tuple[Place, ...]] = collections.Counter()
    for size, stack in events[:levels.index(max(levels)) + 1]:
        held[tuple(stack)] += size
    return +held


def by_function(stacks: Iterable[tuple[list[str], int]]) -> dict[str, collections.Counter[str]]:
    """The bytes of each function by itself and with its callees, from stacks of names, innermost first."""
    sums: dict[str, collections.Counter[str]] = {"self": collections.Counter(), "total": collections.Counter()}
    for names, size in stacks:
        sums["self"][names[0]] += size
        sums["total"].update(dict.fromkeys(names, size))
    return sums


def compare_peaks(held: collections.Counter[tuple[Place, ...]], run_under: Runner, cwd: Path) -> None:
    """Sets each of several recordings beside heaptrack's peak, and their stated errors beside their spread.

    heaptrack cuts deep stacks, and has a frame for operator new, so both tools' stacks are brought to one form.
    """
    peak_options = ["--heap=peak", "--unnamed"]
    name_at = {(r["module"], int(r["address"])): r["name"] for r in rows([*peak_options, "-z", "-x"], cwd) if r["address"]}
    starts, frames, stacks = sorted(name_at), {}, []
    for places, size in held.items():
        names = [name_at[starts[bisect.bisect(starts, place) - 1]] for place in places]
        names = list(itertools.dropwhile(lambda name: name.startswith(("_Znw", "_Zna")), names))
        frames[names[0]] = HEAPTRACK_FRAMES - (len(places) - len(names))
        stacks.append((names, size))
    theirs, sums, reports = by_function(stacks), [], []
    for _ in range(RUNS):
        run_under([RECORD, "--heap"])
        lines = (line.rpartition(" ") for line in output([PROF, *peak_options, "--format=folded"], cwd).splitlines())
        ours = ((stack.split(";")[::-1], int(size)) for stack, _, size in lines)
        sums.append(by_function((names[:frames.get(names[0], HEAPTRACK_FRAMES)], size) for names, size in ours))
        reports.append({r["name"]: r for r in reversed(rows([*peak_options, "--total"], cwd))})

    for column, what in ("self", "its own"), ("total", "with its callees"):
        off = {name: max(abs(100 * run[column][name] / size - 100) for run in sums)
               for name, size in theirs[column].items() if size >= LARGE * sum(held.values())}
        worst = max(off, key=off.__getitem__)
        stated = [[(float(r[name][f"{column}_count"]), float(r[name][f"{column}_error"])) for r in reports] for name in off]
        figure(f"  a function's peak, {what}: worst percent off", off[worst], "<=", 15,
               f"{worst[:40]}; {sum(o <= 15 for o in off.values())} of {len(off)} within in all {RUNS} runs; {honesty(stated)}")


def honesty(functions: list[list[tuple[float, float]]]) -> str:
    """Judges the errors that were stated. Each function has a figure and its error from each run."""
    holds, spread, stated = [], 0.0, 0.0
    for runs in functions:
        values, errors = zip(*runs)
        mean = statistics.mean(values)
        holds += [abs(value - mean) * (RUNS / (RUNS - 1))**0.5 <= error for value, error in runs]
        spread += 2 * statistics.stdev(values)
        stated += statistics.mean(errors)
    return f"{100 * statistics.mean(holds):.0f}% of errors hold, and the spread is {spread / max(stated, 1):.2f} of them"


def our_totals(cwd: Path, *options: str) -> tuple[int, ...]:
    """Bytes and blocks."""
    return tuple(sum(int(float(r["self_count"])) for r in rows([f"--heap={what}", *options], cwd)) for what in ("bytes", "count"))


def without_spare_room(run_under: Runner, cwd: Path) -> None:
    shim = cc("no-spare-room.so", [PROGRAMS / "no-spare-room.c"], cwd, "-shared", "-fPIC", "-fno-builtin")
    run_under([RECORD, "--heap", "env", f"LD_PRELOAD={shim}"])
    size, count = our_totals(cwd, "--process=redis-server")
    print(f"  with no spare room in its blocks, as under DHAT: {count} allocations of {size} bytes", flush=True)


def in_one_run(process: str, run_under: Runner, cwd: Path) -> None:
    """Under both tools at once, a program has the same environment and timing for each."""
    events = heaptrack_events(lambda tool: run_under([RECORD, "--heap", *tool]), cwd)
    sizes = [n for n, _, is_release in events if not is_release]
    size, count = our_totals(cwd, f"--process={process}")
    print(f"  in one run under both tools, heaptrack has {len(sizes) - count:+} and {sum(sizes) - size:+}", flush=True)


def compare(name: str, run_under: Runner, cwd: Path) -> None:
    check(run_under([]) == run_under([RECORD, "--heap"]), f"the output of {name}")
    size, count = our_totals(cwd)
    their_size, their_count = dhat_totals(run_under, cwd)
    events = heaptrack_events(run_under, cwd)
    sizes = [n for n, _, is_release in events if not is_release]
    print(f"{name}: {count} allocations of {size} bytes; DHAT has {their_count - count:+} and {their_size - size:+}, "
          f"heaptrack {len(sizes) - count:+} and {sum(sizes) - size:+}", flush=True)
    held = held_at_peak([(-n if is_release else n, stack) for n, stack, is_release in events])
    compare_peaks(held, run_under, cwd)
    if name in VARYING:
        in_one_run(VARYING[name], run_under, cwd)
    if name == "Redis":
        without_spare_room(run_under, cwd)


def find_leak(cwd: Path) -> None:
    """As doc/recipes.md does: what is live grows from the second period to the last."""
    module = cc("leaky.so", [PROGRAMS / "leaky.c"], cwd, "-shared", "-fPIC", "-g")
    with start_redis([RECORD, "--heap", "--every=500ms", "-o", "periods"], cwd, "--loadmodule", str(module)):
        try:
            for _ in range(6):
                for command in "set key:__rand_int__ value", "greet":
                    output(["redis-benchmark", "-s", "socket", "-q", "-n", "2000", "-r", "100", "-P", "8", *command.split()], cwd)
                time.sleep(0.4)
        finally:
            redis(cwd, "shutdown", "nosave")
    periods = sorted((cwd / "periods").iterdir())
    verdict = subprocess.run([DIFF, "--heap=live", "--format=tsv", periods[1], periods[-2]], capture_output=True, text=True)
    named = [r["name"] for r in csv.DictReader(verdict.stdout.splitlines(), delimiter="\t")
             if r["regression"] == "1" and r["inclusive"] == "0"]
    figure("a leak planted in Redis is the one function that grew", verdict.returncode == 1 and named == ["make_greeting"], ">=", 1, " ".join(named))


def run(cwd: Path) -> None:
    for name, run_under in workloads(cwd).items():
        if name in os.environ.get("HEAP_PROGRAMS", name):
            compare(name, run_under, cwd)
    find_leak(cwd)
