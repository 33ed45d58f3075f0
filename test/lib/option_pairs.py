"""Runs prof with each option in each view and output, on a profile in which every option has something to change."""
import re, subprocess, sys
from mon import Mon

SOURCE = r"""
volatile int sink;
static inline __attribute__((always_inline)) void inlined(void) { sink++; }
void zeta(void) { inlined(); }
void mangled(void) __asm__("_ZN2ns1fEi");
void mangled(void) { sink++; }
static void local(void) { sink++; }
void clone(void) __asm__("zeta.cold");
void clone(void) { sink++; }
void nameless(void) { sink++; }
void unused(void) { local(); }
void beta(void) { sink++; }
int main(void) { return 0; }
"""
VIEWS = ["--by=thread", "--by=module", "--by=thread-totals", "--callers=beta", "--callees=main", "--annotate=main",
         "--counts", "--usage", "--uncounted", "--shared", "--tree", "--timeline"]
OUTPUTS = ["--format=" + f for f in "tsv csv json html pprof folded callgrind dot".split()] + ["--sum=/dev/stdout"]
OPTIONS = """-c -n -a -x -o -l -C -z -h -s --short-names --total --sort=name --top=1 --min-percent=99 --match=^none$
    --exclude=. --module=^none$ --fold-clones --inlines --unnamed --unit=ns --cycles --embed-source --time=wait --thread=1
    --process=1 --not-thread=1 --not-process=1 --keep-arguments --mine=^main$ --heap --from=0.75 --to=0.375""".split()
# These say how to find and read the inputs, or where the output goes, whatever the view. -t and -g are the defaults.
OTHERS = "--help --version --no-pager --output --sysroot --debug-dir --kernel --jit --event --methods --mhz --input-format --rules".split()
NAMING = ["-l", "-C", "--short-names", "--fold-clones", "--inlines", "--unnamed"]


def is_so_anyway(option, base):
    """Whether what the option asks for holds without it."""
    formats = {word.split("=")[1] for word in base if word.startswith("--format")}
    view = base[0].split("=")[0] if base else ""
    return (option in ("--total", "--cycles") and formats  # all but the text have every figure
            or option == "--total" and view == "--tree"
            or option == "-s" and "json" in formats
            or option == "-C" and "html" in formats
            or option == "--keep-arguments" and not formats and view == "--usage"
            or option == "-n" and view == "--counts" or option == "--sort=name" and view == "--counts"
            # They decide which function is meant, and which has the static's time.
            or option in NAMING and view == "--annotate"
            or option == "-l" and base[:1] in (["--by=module"], ["--by=thread-totals"]))


def write_profile():
    open("app.c", "w").write(SOURCE)
    subprocess.run("cc -g -O0 -no-pie -o app app.c".split(), check=True)
    symbols = subprocess.run(["nm", "-S", "app"], capture_output=True, text=True, check=True).stdout
    at = {f[3]: (int(f[0], 16), int(f[1], 16)) for f in map(str.split, symbols.splitlines()) if len(f) == 4}
    subprocess.run("objcopy --strip-symbol=nameless app".split(), check=True)
    names = ["zeta", "_ZN2ns1fEi", "local", "zeta.cold", "nameless", "beta", "main"]
    pc = {name: at[name][0] + at[name][1] // 2 for name in names}
    pc.update(other=0x900000, nowhere=0xA00000, _start=at["_start"][0])
    m, start = Mon(), 0x400000

    def extension(kind, layout, *values, strings=()):
        m.extension(kind, m.pack(layout, *values) + b"".join(s.encode() + b"\0" for s in strings))

    extension(1, "7Q", 0, 10**9, 1 | 2 | 32, 0, 0, 0, 0, strings=("seconds", "gprofng", "app s3cret"))
    extension(2, "6QII64x", start, start + 0x10000, start, 0, 0, 0, 1, 0, strings=("app", ""))
    m.extension(3, m.pack("Q", 1) + b"zlib\0" + m.pack("QQ", pc["other"], 0) + b"other\0\0")
    extension(8, "12Q", *range(1, 13), strings=["app s3cret"])
    extension(14, "5Q", start, 1, 0, 1, at["_ZN2ns1fEi"][0], strings=("_ZN2ns1fEi", "too short"))
    m.extension(16, m.pack("QQ", start, len(at)) + b"".join(m.pack("Q", value) + b"_Z4twini\0" for value, _ in sorted(at.values())))
    extension(5, f"{1 + 2 * 7}Q", 7, 0, pc["main"], *(word for name in names[:6] for word in (1, pc[name])))
    timed = {7: [], 15: []}
    for task in 1, 2:
        extension(4, "3Q", task, task, 0, strings=("", f"process{task}", f"thread{task}"))
        # Each function is called by main, and calls beta.
        costs = [(1, name) for name in names[:6]] + [(0, "main")] + [(2 + i, "beta") for i in range(5)]
        costs += [(1, "other"), (1, "nowhere")] + [(1, "_start")] * (task - 1)
        for kind in 7, 15:
            weighed = [(caller, pc[name], (i * kind % 11 + 1) * task * kind * (30 if name == "other" else 1) * 10**6)
                       for i, (caller, name) in enumerate(costs)]
            extension(kind, f"{1 + 7 * len(costs)}Q", len(costs), *(word for cost in weighed for word in (*cost, 1, 1, 0, 0)))
            timed[kind] += [((i + kind) % 15, task, *cost) for i, cost in enumerate(weighed)]
        m.heap(0, [(*cost, 1, 0, 0) for cost in weighed])
        m.calls([(pc["main"], pc[name], (5 * i % 7 + 1) * (3 - task)) for i, name in enumerate(names[:6])] +
                [(pc[name], pc["beta"], (3 * i % 5 + 1) * (3 - task)) for i, name in enumerate(names[:5])])
    m.axis(10**9 // 8, 15).slices("", timed[7]).slices("wait", timed[15])
    m.heap(3, []).extension(20, m.pack("QQ", 5, 15) + bytes(range(1, 16)))
    m.samples([])
    extension(10, "")
    m.write()


def prof(*words):
    done = subprocess.run(["prof", *words], capture_output=True)
    assert done.returncode == 0 or done.returncode == 1 and b"usage:" in done.stderr, (words, done.stderr)
    return None if done.returncode else done.stdout


write_profile()
listed = set(re.findall(r"--[a-z-]+", prof("--help").decode().split("Examples")[0])) - {"--wall", "--calls"}
untried = listed - {word.split("=")[0] for word in VIEWS + OUTPUTS + OPTIONS + OTHERS}
assert not untried, untried
# CSV is written by the code of TSV, and callees are found by that of callers.
bases = [[]] + [[word] for word in VIEWS + OUTPUTS if word not in ("--format=csv", "--callees=main")]
bases += [[view, "--format=tsv"] for view in ("--callers=beta", "--annotate=main", "--counts", "--usage")]
ignored = []
for base in bases:
    plain = prof(*base)
    alone = len(base) == 1 and base[0] in VIEWS
    for option in OPTIONS + (VIEWS + OUTPUTS if alone else []):
        if option in base or option.split("=")[0] in (word.split("=")[0] for word in base):
            continue
        result = prof(*base, option)
        if result == plain and not is_so_anyway(option, base) or (
                option in OUTPUTS and result is not None and result == prof(option)):
            ignored.append(" ".join(base + [option]))
sys.exit("neither used nor refused:\n" + "\n".join(ignored) if ignored else 0)
