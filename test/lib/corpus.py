"""Checks prof against the expected files of the corpus's foreign formats: corpus.py FORMAT DIR."""
import glob
from fixture import *

checked = set()


def expected(name):
    if not os.path.exists(name):
        return []
    checked.add(os.path.abspath(name))
    with open(name, errors="surrogateescape") as text:
        return table(text.read())


def near(got, wanted, slack, what):
    assert abs(float(got or 0) - float(wanted)) <= slack, (os.getcwd(), what, got, wanted)


def gmon_out():
    got = {r["name"]: r for r in rows("-C", "-m", "gmon.out", "prog")}
    for want in expected("expected.tsv"):
        row = got.pop(want["function"])
        near(row["self_seconds"], want["self_seconds"], 0.0061, want)
        same(row["calls"], want["all_calls"])
    same([name for name, r in got.items() if float(r["self_seconds"]) > 0.005], [])


def gprofng():
    for name, by in (("expected.tsv", []), ("expected-threads.tsv", ["--by=thread"])):
        wanted = expected(name)
        got = rows("-m", "test.er", *by) if wanted else []
        for want in wanted:
            mine = [r for r in got if r.get("thread") == want.get("thread_id")
                    and want["function"] in (r["name"], "<Total>")]
            assert mine, want
            near(sum(float(r["self_seconds"]) for r in mine), want["self_seconds"], 0.00051, want)
            if want["function"] != "<Total>":
                near(sum(float(r["total_seconds"]) for r in mine), want["total_seconds"], 0.00051, want)
    for want in expected("expected-usage.tsv"):
        near(rows("-m", "test.er", "--usage")[0][want["field"]], want["value"], 0.00051, want)


def compare_trace(name, arguments, keys):
    wanted = expected(name)
    if not wanted:
        return
    figures = [c for c in ("instructions", "cycles", "loads", "stores") if c in wanted[0]]
    got, calls = collections.defaultdict(collections.Counter), {}
    for r in rows("--sysroot=root", "--kernel=root/vmlinux", *arguments):
        key = tuple(r[column] for column in keys.values())
        got[key].update({c: int(r[c]) for c in figures})
        calls[key] = r["calls"]
        if "name" in wanted[0]:
            same(r["thread_name"], next(w["name"] for w in wanted if w["pid"] == r["thread"]))
    same({key: +sums for key, sums in got.items() if +sums},
         {tuple(w[c] for c in keys): +collections.Counter({c: int(w[c]) for c in figures})
          for w in wanted if any(int(w[c]) for c in figures)})
    for w in wanted:
        if w.get("calls", "-") != "-":
            same(calls[tuple(w[c] for c in keys)], w["calls"])


def qemu_trace():
    function = {"function": "name", "object": "module"}
    for trace in glob.glob("trace*"):
        compare_trace("expected.tsv", ["-m", trace], function)
        compare_trace("expected-addresses.tsv", ["-m", trace], function)
        compare_trace("expected-methods.tsv", ["-m", trace, "--methods"], function)
        compare_trace("expected-by-pid.tsv", ["-m", trace, "--by=thread"], {**function, "pid": "thread"})
        compare_trace("expected-pids.tsv", ["-m", trace, "--by=thread"], {"pid": "thread"})


def check_names(side_file, samples, boot_ns=0):
    """samples are (address, time, name or None). Each weighs one more than the one before."""
    data = PerfData()
    data.features[29] = struct.pack("<IIQQ", 1, 1, boot_ns + 1, 1)
    wanted = collections.Counter()
    for i, (address, time, name) in enumerate(samples):
        data.sample(address, time, period=i + 1, pid=2**22 + 1)
        wanted[(name or "<unknown>").replace("\\", "\\\\")] += i + 1
    path = os.environ["BATS_TEST_TMPDIR"] + "/perf.data"
    data.write(path)
    same({r["name"]: round(float(r["self_seconds"]) * 1e9) for r in rows("-m", path, "--jit", side_file)}, wanted)


def check_entries(side_file, entries):
    """Samples both ends of each entry, as it is loaded; and with no time, when the last wins."""
    spans = [(int(e["address"], 16), int(e["address"], 16) + int(e["size"]), e) for e in entries]
    unit = 10**9 if "unloaded" in entries[0] else 1
    boot_ns = (int(entries[0]["loaded"]) - 1) * unit if unit > 1 else 0
    pages = collections.defaultdict(list)
    for span in spans:
        for page in range(span[0] >> 12, (span[1] >> 12) + 1):
            pages[page].append(span)

    def name_at(address, time):
        holders = [e for start, end, e in pages[address >> 12] if start <= address < end and (
            not time or int(e["loaded"]) <= time and (e.get("unloaded", "-") == "-" or time <= int(e["unloaded"])))]
        return holders[-1]["name"] if holders else None

    samples = []
    for start, end, e in spans:
        for time in {0, int(e.get("loaded", 0)), int(e.get("unloaded", "0").replace("-", "-1")) + 1} - {1}:
            samples += [(a, time and time * unit - boot_ns, name_at(a, time)) for a in (start, end - 1, end)]
    check_names(side_file, samples, boot_ns)


def jit():
    dump = glob.glob("*.dump")[0]
    check_entries(dump, expected("expected.tsv"))
    for path in glob.glob("*.map"):
        check_entries(path, expected("expected-map.tsv"))
    samples = [(int(s["address"], 16), int(s["time"]), s["name"]) for s in expected("expected-samples.tsv")]
    if samples:
        check_names(dump, samples)


top = os.path.realpath(sys.argv[2])
for case in sorted(glob.glob(top + "/*/")):
    os.chdir(case)
    globals()[sys.argv[1].replace("-", "_")]()
assert checked
same(checked, {path for path in glob.glob(top + "/*/expected*") if "opjitconv" not in path})
