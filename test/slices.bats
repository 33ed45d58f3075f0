#!/usr/bin/env bats
# Slices of time: --from and --to, --timeline, --time=elapsed, and idle threads.
load lib/common
load lib/record

setup_file() {
	compile phases phases.c -pthread
}

# phases: a perf.data in which alpha runs alone for a second, nothing runs for the next, and
# two tasks then run beta for one more.
phases() {
	py "program(); ms = 10**6; d = PerfData()
d.mmap('a.out', BASE, SIZE).fork(8, 7, 2)
for i in range(1000): d.sample(ALPHA, 10**9 + i * ms)
for i in range(2000, 3000): d.sample(BETA, 10**9 + i * ms).sample(BETA, 10**9 + i * ms + 1000, pid=8)
d.write('mon.out')"
}

# waits: a gprofng experiment of two seconds. Thread 1 works in alpha, but sleeps in
# main from 1 s to 1.5 s. Threads 2 and 3 sleep in beta throughout.
waits() {
	py 'program(); x = Experiment(states=10).map("a.out", BASE, SIZE).frame(1, [ALPHA]).frame(2, [MAIN]).frame(3, [BETA])
for i in range(1, 201):
    stalled = 100 < i <= 150
    x.sample(2 if stalled else 1, i * 10**7 - 1, thread=1, state=7 if stalled else 0)
for thread in 2, 3:
    x.sample(3, 2 * 10**9 - 1, ticks=200, thread=thread, state=7)
x.write("mon.out")'
}

@test "--from and --to cut a profile at the nearest edges, and say which" {
	phases
	same "$(warns "from 0.000 s to 1.000 s, of 2.999 s" rows name,samples --to=1)" alpha=1000
	same "$(rows name,samples --from=2500ms)" beta=1000
	same "$(warns "from 0.797 s to 2.203 s" rows name,samples --from=0.8 --to=2.2)" "beta=408 alpha=203"
	same "$(rows name,samples --from=0s --to=1h)" "beta=2000 alpha=1000"
	same "$(warns "from 0.500 s to 0.508 s" rows name,samples --from=0.501 --to=0.502)" alpha=8
	same "$(rows name,samples --from=2 --process=8)" beta=1000
	same "$(prof --format=folded --to=1)" "$(prof --format=folded --match=alpha)"
	has "$(prof --format=json --to=1)" '"stretch": {"from_seconds": 0, "to_seconds": 1, "slice_seconds": 0.0078125,'
	refuses 1 "ends at 2.999 s, before --from" prof --from=3
	refuses 1 "--to must be later than --from" prof --from=2 --to=1
	refuses 1 "--from takes a time" prof --from=soon
}

@test "stretches add up to the whole, however long the run, and survive --sum" {
	py 'program(); random.seed(5)
for seconds in 0.02, 3, 700, 10**6:
    d = PerfData().mmap("a.out", BASE, SIZE)
    times = sorted([0] + [random.randrange(int(seconds * 10**9)) for _ in range(3000)])
    samples = [(t, random.choice([MAIN, ALPHA, BETA]), random.choice([10**6, 10**6, 777])) for t in times]
    for t, pc, period in samples:
        d.sample(pc + random.randrange(200), 10**9 + t, period=period)
    d.write()
    subprocess.run("prof -m perf.data --sum=sum.out".split(), check=True)
    import json
    for source in "perf.data", "sum.out":
        report = json.loads(subprocess.check_output(["prof", "-m", source, "--format=json", f"--from={seconds / 3}", f"--to={seconds * 0.7}"], stderr=subprocess.DEVNULL))
        low, high, width = (round(report["stretch"][k] * 10**9) for k in ("from_seconds", "to_seconds", "slice_seconds"))
        assert times[-1] / width <= 512 and (width == 7812500 or times[-1] / width > 256), width
        expected = collections.Counter()
        for t, pc, period in samples:
            expected[{MAIN: "main", ALPHA: "alpha", BETA: "beta"}[pc]] += period * (low <= t < high)
        same({r["name"]: round(r["self_seconds"] * 10**9) for r in report["rows"]}, dict(expected))'
}

@test "a stretch of a perf.data has the samples that perf report --time finds" {
	need perf
	need_perf_clock
	export HOME=$PWD
	perf record -q -e cpu-clock "$BIN/phases" >told
	py 'import json
def run(*words): return subprocess.check_output(words, stderr=subprocess.DEVNULL, text=True)
zero = int(run(*"perf script -F time --ns".split()).split()[0].rstrip(":").replace(".", ""))
whole = json.loads(run(*"prof -m perf.data --timeline --format=json".split()))["stretch"]["end_seconds"]
for part in (0.03, 0.11), (0.1, 0.95):
    ours = json.loads(run("prof", "-m", "perf.data", "--format=json", f"--from={part[0] * whole}", f"--to={part[1] * whole}"))
    low, high = (zero + round(ours["stretch"][k] * 10**9) for k in ("from_seconds", "to_seconds"))
    span = ",".join(f"{t // 10**9}.{t % 10**9:09}" for t in (low, high - 1))
    theirs = [line.split() for line in run(*"perf report --stdio -q -F sample,sym --time".split(), span).splitlines() if line.strip()]
    same(ours["totals"]["samples"], sum(int(row[0]) for row in theirs))
    mine = {r["name"]: r["samples"] for r in ours["rows"] if r["name"] in ("first", "second")}
    same(mine, {row[-1]: int(row[0]) for row in theirs if row[-1] in ("first", "second")})
assert len(mine) > 0'
}

@test "--timeline shows how many CPUs were busy, and what led" {
	phases
	run -0 prof --timeline
	same "${#lines[@]}" 25
	same "${lines[0]}" "   Second   CPUs                             Share  Leader"
	same "${lines[1]}" "    0.000   1.00  |############            |  100%  alpha"
	same "${lines[9]}" "    1.000   0.00  |                        |        -"
	same "${lines[17]}" "    2.000   2.00  |########################|  100%  beta"
	same "$(rows from_seconds,to_seconds,cpus,name --timeline --process=8 | cut -d' ' -f17)" 2=2.125=1=beta
	same "$(prof --timeline --format=tsv | column cpu_seconds | total)" 3
	same "$(prof --timeline --format=json --from=2 2>/dev/null | python3 -c 'import json, sys
rows = json.load(sys.stdin)["rows"]; print(len(rows), rows[0]["from_seconds"], rows[0]["name"])')" "22 2 beta"
}

@test "an event that is not time has a timeline of counts, and no elapsed time" {
	py 'program(); d = PerfData(events=(perfdata.FAULTS,)).mmap("a.out", BASE, SIZE)
d.sample(ALPHA, 10**9, period=5).sample(BETA, 2 * 10**9 - 1, period=7).write("mon.out")'
	same "$(prof --timeline --format=tsv | column count | total)" 12
	same "$(prof --timeline --format=tsv | column cpus | tr -d '\n')" ""
	refuses 1 "needs samples of time" prof --time=elapsed
}

@test "elapsed time is shared among the threads that ran, and idle time has a row" {
	phases
	prof --time=elapsed --format=tsv >elapsed
	local name
	for name in alpha beta '<idle>'; do within "$(column self_seconds $name <elapsed)" 0.995 1.005; done
	within "$(prof --time=elapsed --process=8 --format=tsv | column self_seconds | total)" 0.495 0.505
	prof --process=8 --sum=part.out
	within "$(prof -m part.out --time=elapsed --format=tsv | column self_seconds beta)" 0.495 0.505
	refuses 1 "does not apply to --sum" prof --time=elapsed --sum=part.out
}

@test "elapsed time tells serial from parallel work within one slice" {
	# Slices are 0.25 s wide. In each 0.1 s, alpha runs alone for half, and four tasks run beta.
	py 'program(); d = PerfData().mmap("a.out", BASE, SIZE)
for pid in 8, 9, 10: d.fork(pid, 7, 2)
for ms in range(2000):
    for pid in [7] if ms % 100 < 50 else [7, 8, 9, 10]: d.sample(ALPHA if ms % 100 < 50 else BETA, 10**9 + ms * 10**6, pid=pid)
d.sample(MAIN, 100 * 10**9).write()'
	prof -m perf.data --sum=mon.out
	local source
	for source in perf.data mon.out; do
		within "$(prof -m $source --time=elapsed --format=tsv | column self_seconds alpha)" 0.97 1.03
	done
}

@test "a long wait is spread over its slices, and leads where nothing ran" {
	waits
	same "$(rows name,self_seconds --time=wait --thread=2 --from=0.5 --to=0.75)" beta=0.25
	same "$(rows name,state --timeline | tr ' ' '\n' | uniq | xargs)" "alpha= main=sleep alpha="
	same "$(rows name --timeline --time=cpu | tr -s ' ' '\n' | uniq)" alpha
}

@test "threads that only waited share a row, unless threads are asked about" {
	waits
	same "$(prof --time=wait --format=tsv | column name | xargs)" "<idle-threads> main"
	has "$(prof --time=wait)" "<idle-threads> is 2 threads that only waited"
	same "$(rows name --time=wait --by=thread)" "beta beta main"
	same "$(rows name --time=wait --thread=1,2)" "beta main"
	# In the stall every thread waits, and the one that works at other times keeps its row.
	same "$(rows name --time=wait --from=1 --to=1.5)" "<idle-threads> main"
	same "$(rows name --time=wait --not-thread=1)" beta
	prof --time=wait >saved
	run -0 prof-diff saved saved
}

@test "calls are blank in a stretch, and in a sum of one" {
	prof-record --calls "$BIN/phases" >told 2>/dev/null
	[ "$(prof --format=tsv | column calls first)" = 1 ] || skip "calls are not counted here"
	same "$(prof --from=0 --format=tsv | column calls | tr -d '\n')" ""
	has "$(prof --from=0 --format=json)" '"calls": null}'
	prof --from=0 --sum=part.out
	same "$(prof -m part.out --format=tsv | column calls | tr -d '\n')" ""
	refuses 1 "--from does not apply to --counts" prof --counts --from=0
}

@test "a recording has each sample and wait at its time, with every clock" {
	local clock slept woke
	for clock in $(clocks); do
		prof-record --clock="$clock" --wall --stacks "$BIN/phases" >told
		read -r slept woke <told
		# main starts a little after time 0, and always before its sleep is half over.
		local middle
		middle=$(awk "BEGIN { print $woke - 0.05 }")
		same "$(prof --to="$middle" --format=tsv | column self_seconds second)" ""
		likely same "$(tsv --from="$middle" | column self_seconds first)" ""
		same "$(prof --from=0 --format=tsv | column self_seconds | total)" "$(prof --format=tsv | column self_seconds | total)"
		same "$(prof --from=0 --time=wall --format=tsv | column self_seconds | total)" "$(prof --time=wall --format=tsv | column self_seconds | total)"
		# In the sleep both threads wait all the time, and no more than that.
		prof --timeline --format=tsv --from="$(awk "BEGIN { print $slept + 0.2 }")" --to="$middle" >asleep
		likely awk -F '\t' 'NR > 1 { part = $5 / ($2 - $1); if (part < 1.98 || part > 2.02) exit 1 }' asleep
		prof --time=wait >waits
		# A thread is idle unless a sample caught it as it started.
		likely has "$(cat waits)" "<idle-threads> is 1 thread "
	done
}

@test "a thread has no time after its end" {
	# On one CPU, the kernel now and then gives the second thread the first one's counter.
	compile early early.c -pthread
	taskset -pc "$(cut -d " " -f 39 /proc/$$/stat)" $$ >/dev/null
	local n pids=()
	for n in $(seq 16); do
		prof-record -o "$n.out" "$BIN/early" >"$n.told" &
		pids+=($!)
	done
	wait "${pids[@]}"
	has "$(prof -m 1.out -m 2.out -m 3.out -m 4.out --from=0)" early
	for n in $(seq 16); do
		same "$(prof -m "$n.out" --from="$(awk '{ print $1 - 0.05 }' "$n.told")" --format=tsv | column self_seconds early)" ""
	done
}

@test "time that no sample saw is placed when it was used, also while there was too little to show" {
	# The static copy has no agent. Its first half alone could be put down to chance.
	compile static-phases phases.c -pthread -static
	# shellcheck disable=SC2016
	prof-record --clock=timer -F 33 sh -c '"$0" >/dev/null & "$1"; wait' "$BIN/phases" "$BIN/static-phases" >told
	local slept woke
	read -r slept woke <told
	sampled "$(rows self_seconds --match='^<unsampled>$' --to="$(awk "BEGIN { print $slept + 0.03 }")")" 0.03 0.18
}

@test "periods lie on one axis, and runs each start at 0" {
	prof-record --every=200ms -o periods "$BIN/phases" >told
	local slept woke files=(periods/*)
	read -r slept woke <told
	same "$(prof -m periods --to="$woke" --format=tsv | column self_seconds first)" "$(prof -m periods --format=tsv | column self_seconds first)"
	likely same "$(tsv -m periods --from="$woke" | column name | grep -x 'first\|second')" second
	rm "${files[1]}"
	has "$(prof -m periods --timeline)" "(not recorded)"
	phases
	cp mon.out other
	same "$(rows name,samples -m mon.out -m other --to=1)" alpha=2000
	same "$(rows cpus -m mon.out -m other --timeline | cut -d' ' -f1)" 1
}

@test "prof-diff compares a stretch" {
	phases
	run -0 prof-diff --to=1 --all mon.out mon.out
	has "$output" "using the stretch from 0.000 s to 1.000 s"
	has "$output" alpha
	lacks "$output" beta
	prof >saved
	refuses 2 "a saved report has no slices of time" prof-diff --to=1 saved mon.out
}

@test "the slices of a long recording widen until they are at most twice the rest, and stay exact" {
	# shellcheck disable=SC2086
	compile long long.c -I"$ROOT" ${SANITIZE-} "$BUILD/core.a" -ldw -lelf -lZydis -liberty -lzstd -llzma -lz -lm -pthread
	"$BIN/long" 3000000 >plain
	"$BIN/long" 3000000 600 >mon.out 2>truth
	within "$(stat -c %s mon.out)" 1 $((3 * $(stat -c %s plain)))
	has "$(prof --format=json --from=0 --top=1)" '"slice_seconds": 8,'
	same "$(tsv --from=64 --to=128 | column samples f0)" "$(cat truth)"
	same "$(tsv --from=0 | column samples | total)" 3000000
}

@test "a profile with no slices says so, alone or in a sum" {
	local option
	for option in --timeline --from=1 --to=1 --time=elapsed; do
		refuses 1 "the profile has no slices of time" prof -m "$TESTS/versions/1.out" $option
	done
	phases
	py 'Mon().samples([MAIN] * 100).write("old")'
	same "$(warns "25.0% of the cpu total is left out" rows name -m mon.out -m old --from=0)" "beta alpha"
}

@test "the slices that this release writes are read" {
	prof -m "$TESTS/versions/slices-1.out" --timeline --format=tsv 2>/dev/null | diff "$TESTS/versions/slices-1.timeline" -
}

@test "damaged slices are refused by the views that need them, and by no other" {
	phases
	prof --sum=sum.out
	py 'import zlib
data = open("sum.out", "rb").read()
head = data.index(b"prof.ext" + struct.pack("=II", 19, 1))
end = head - 16 + struct.unpack_from("=Q", data, head - 8)[0]
columns, at = [], head + 25
for _ in range(6):
    for _ in "size", "deflated size":
        while data[at] > 127:
            at += 1
        at += 1
    stream = zlib.decompressobj()
    columns.append(stream.decompress(data[at:]))
    at = len(data) - len(stream.unused_data)
random.seed(1)
refused = 0
for i in range(48):
    plain = columns[i % 6]
    at = random.randrange(len(plain))
    body = plain[:at] if i < 6 else plain[:at] + bytes([random.randrange(256)]) + plain[at + 1:]
    spoilt = Mon().slice_columns(10**6, "", columns[:i % 6] + [body] + columns[i % 6 + 1:]).data[16:]
    open("bad", "wb").write(data[:head - 16] + spoilt + data[end:])
    done = subprocess.run("prof -m bad --timeline --time=elapsed".split(), capture_output=True)
    assert done.returncode == 0 or done.returncode == 2 and b"damaged list of slices" in done.stderr, done
    refused += done.returncode == 2
assert refused >= 6'
	same "$(prof -m bad)" "$(prof -m sum.out)"
}
