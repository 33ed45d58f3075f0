"""Writes, in the current directory, the pages that page_cases.py reads."""
import re

import runs
from fixture import *
from perfdata import CALLCHAIN, IN_USER, IP, PERIOD, TID, TIME
from runs import UNKNOWN, strings

MS = 10**6


def page(name, *arguments):
    subprocess.run(["prof", "--format=html", f"--output={name}.html", *arguments], check=True)


def stacks(layout=PERIOD):
    return PerfData(layout=IP | TID | TIME | CALLCHAIN | layout)


def sample(data, ms, chain, pid=7):
    data.sample(chain[0], 5, pid=pid, period=ms * MS, chain=[IN_USER, *chain])


def two_threads_with_odd_names():
    long = "_ZN" + "20a_rather_long_name_x" * 11 + "4scanEv"
    odd = b'</script><img src=x onerror=fail()>;"\\\n\xff'
    elf.write("a.out", [("main", MAIN, 256), ("alpha", ALPHA, 256), (odd, BETA, 256), (long, HIDDEN, 16), ("mcount", HIDDEN + 16, 16)] +
              [(f"tiny{i}", HIDDEN + 32 + i, 1) for i in range(40)])
    for name in "one", "two":
        library(name + ".so", "init")
    d = stacks()
    for pid, name in (7, "prog"), (8, "other"):
        d.comm(name, pid).mmap("a.out", BASE, SIZE, pid=pid).mmap("one.so", 0x10000, 0x2000, pid=pid).mmap("two.so", 0x20000, 0x2000, pid=pid)
    sample(d, 100, [ALPHA, MAIN + 9], pid=8)
    for ms, chain in ((400, [ALPHA, ALPHA + 9]), (200, [BETA, ALPHA + 9]), (90, [BETA]), (60, [HIDDEN]), (50, [0x11000]), (30, [0x21000]),
                      (20, [HIDDEN + 16]), (10, [0x10008]), *[(1, [HIDDEN + 32 + i]) for i in range(40)]):
        sample(d, ms, chain + [MAIN + 9])
    d.write()
    Mon().calls([(MAIN + 9, ALPHA, 7), (ALPHA + 9, BETA, 2)]).samples([]).write("calls")
    page("page", "-m", "perf.data", "-m", "calls")
    page("filtered", "-m", "perf.data", "--top=1")
    page("flat", "-m", "calls")


def serial_phase():
    """Two threads share 100 ms, and then one has 100 ms to itself."""
    program("phases")
    d = stacks()
    for pid in 7, 8:
        d.mmap("phases", BASE, SIZE, pid=pid)
    for ms in range(1, 201):
        for pid, pc in ((7, ALPHA), (8, ALPHA)) if ms <= 100 else ((7, BETA),):
            d.sample(pc, ms * MS, pid=pid, chain=[IN_USER, pc])
    d.write("phases.data")
    page("elapsed", "-m", "phases.data", "--time=elapsed")


def phases():
    """alpha runs alone for a second, and then two tasks run beta for one."""
    program("phased")
    d = stacks().comm("first").mmap("phased", BASE, SIZE).fork(8, 7, 2).comm("<img src=x>", 8, time=3)
    for ms in range(2000):
        for pid in [7] if ms < 1000 else [7, 8]:
            pc = ALPHA if ms < 1000 else BETA
            d.sample(pc, 10**9 + ms * MS, pid=pid, chain=[IN_USER, pc, MAIN + 9])
    d.write("phased.data")
    page("phases", "-m", "phased.data")
    page("phases-elapsed", "-m", "phased.data", "--time=elapsed")


def named(name, costs):
    """costs is one run for runs.write."""
    runs.write(name, [costs])
    page(name, "-m", name + "/0")


def waits():
    """Two programs, with usage, and a count of calls that has no caller."""
    main, worker, unlock = 16, 32, 48
    mon = Mon()
    mon.extension(1, mon.pack("7Q", MS, 10**9, 1 | 32, 0, 0, 0, 0) + strings("seconds", "", ""))
    mon.extension(3, mon.pack("Q", 3) + strings("server") + b"".join(
        mon.pack("QQ", pc, 0) + strings(name, "") for pc, name in ((main, "main"), (worker, "worker"), (unlock, "_ZNSt5mutex6unlockEv"))))
    mon.extension(5, mon.pack("5Q", 2, 0, main, 1, worker))
    for pid, state, pc, ms in ((7, "", worker, 400), (8, "", unlock, 100), (7, "sleep", worker, 1610), (7, "lock", worker, 140),
                               (7, "wait-cpu", worker, 200), (8, "lock", unlock, 50)):
        name = "server" if pid == 7 else "helper"
        mon.extension(4, mon.pack("3Q", pid, pid, UNKNOWN) + strings(state, name, name, "/bin/" + name))
        mon.extension(15 if state else 7, mon.pack("8Q", 1, 1 if pc == worker else 2, pc, ms * MS, ms, 0, 0, 0))
    mon.extension(8, mon.pack("12Q", 7, *[123456789] * 11) + strings("server"))
    mon.samples([]).calls([(0, worker, 1)]).extension(10, b"").write("waits")
    page("waits", "-m", "waits")


def no_clock():
    mon = Mon()
    mon.extension(1, mon.pack("7Q", MS, 10**9, 0, 0, 0, 0, 0) + strings("seconds", "none", ""))
    mon.extension(3, mon.pack("Q", 1) + strings("server") + mon.pack("QQ", 16, 0) + strings("worker", ""))
    mon.samples([]).calls([(0, 16, 7)]).extension(10, b"").write("no-clock")
    page("no-clock", "-m", "no-clock")


HEADER = """static inline __attribute__((always_inline)) void step(volatile long *sink) {
	*sink += 3;
}
__attribute__((noinline)) void library_work(volatile long *sink) { ++*sink; }
"""
OWN = """#include "usr/include/lib.h"
volatile long sink;
__attribute__((noinline)) void hot(void)
{
	sink = 1;
	step(&sink);
	library_work(&sink);
	sink = 2;
}
int main(void) { hot(); return 0; }
"""


def source_lines():
    """A program whose library is a system header, with one function that is inlined and one that is not."""
    os.makedirs("usr/include")
    for path, text in ("usr/include/lib.h", HEADER), ("own.c", OWN):
        with open(path, "w") as out:
            out.write(text)
    subprocess.run("cc -O1 -gdwarf-4 -no-pie -o own own.c".split(), check=True)
    last_byte, line = {}, None  # of the code of each line
    for text in subprocess.check_output("objdump -dl --insn-width=16 own".split(), text=True).splitlines():
        if found := re.search(r"(own\.c|lib\.h):\d+", text):
            line = found[0]
        elif text.endswith(">:"):
            line = None
        elif found := re.match(r" +([0-9a-f]+):\t([^\t]+)", text):
            last_byte[line] = int(found[1], 16) + len(found[2].split()) - 1
    d = stacks().comm("own", execs=True).mmap("own", BASE, 0x10000)
    from_main, from_hot = last_byte["own.c:10"], last_byte["own.c:7"] + 1
    sample(d, 900, [last_byte["lib.h:2"], from_main])
    sample(d, 1, [last_byte["own.c:8"], from_main])
    sample(d, 3000, [last_byte["lib.h:4"], from_hot, from_main])
    sample(d, 99, [last_byte["lib.h:4"]])
    d.write("own.data")
    page("sourceless", "-m", "own.data", "own")
    page("only-mine", "-m", "own.data", "--mine", "own")
    page("lines", "-m", "own.data", "--embed-source", "own")
    page("inlines", "-m", "own.data", "--inlines", "own")


def too_large():
    """Under callers that have to be merged, f0 takes 20 s, and a library takes 1 s when f0 calls it."""
    random.seed(1)
    elf.write("many", [(f"f{i}_" + "x" * 60, MAIN + i, 1) for i in range(100000)])
    d = stacks(0).comm("many", execs=True).mmap("many", BASE, 2**20).mmap("one.so", 0x10000, 0x2000)
    for i in range(80000):
        inner = [MAIN] if i % 4 == 0 else [0x11000, MAIN + 1] if i % 80 == 1 else [MAIN + 1 + random.randrange(99999)]
        sample(d, 1, inner + [MAIN + 2 + random.randrange(99999) for _ in range(8)])
    d.write("many.data")
    page("large", "-m", "many.data", "many")
    elf.write("rows", [(f"f{i}", MAIN + i, 1) for i in range(100000)])
    Mon().samples(range(MAIN, MAIN + 100000)).write()
    page("rows", "rows")


def comparison():
    rest = {"main;b": (3000, 1), "main;noisy": (500, 1), "main;mcount": (100, 0)}
    odd = "main;</script><img src=x>"
    runs.write("base", [{**rest, "main;big": (3000, 1), odd: (500, 1), "main;caller": (100, 1), "main;caller;_Z6helperv": (900, 1)}] * 3, base=4096)
    runs.write("new", [{**rest, "main;big": (4500, 1), odd: (1500, 1), "main;caller": (1000, 1), "main;noisy": (510, 1)}] * 3, base=4096)
    same(subprocess.run("prof-diff --format=html --output=diff.html base new".split()).returncode, 1)


two_threads_with_odd_names()
named("names", {"main;_ZN4json5lexerIiE4scanEv": (9, 0), "_ZN4json5lexerIlE4scanEv": (8, 0), "py::load:/srv/app/store.py": (7, 0),
                "load": (6, 0), "load.cold": (5, 0)})
named("deep", {";".join(f"{side}{i}" for i in range(80)): (samples, 0) for side, samples in (("left", 7), ("right", 3))})
named("counts", {"main;often": (12345, 123456789012), "main;seldom": (1, 7)})
waits()
no_clock()
serial_phase()
phases()
source_lines()
too_large()
comparison()
