#!/usr/bin/env bats
# Real programs, beside gprof and perf.
# bats file_tags=plain-only
load lib/common
load lib/record

DUKTAPE=/usr/share/duktape

# agrees_with_perf COMMAND...: we name as much of it as perf does, and mostly the same top ten.
agrees_with_perf() {
	need perf
	need_perf_clock
	perf record -q -o perf.data -N -e cpu-clock:u -F 4000 "$@" >/dev/null
	prof-record -F 4000 "$@" >/dev/null
	python3 -S "$TESTS/lib/beside_perf.py" || { [ $? = 3 ] && missed_by_chance "differs from perf"; }
}

@test "Duktape built with -p gives gprof's call counts, and perf's top functions" {
	need gprof
	[ -f $DUKTAPE/duktape.c ] || not_installed duktape-dev
	# Its hashes and its sort are seeded from an address and the time, so its calls would differ between runs.
	sed -E 's/(res->(hash_seed|rnd_state\[[01]\])) \^?= .*/\1 = 1;/' $DUKTAPE/duktape.c >duktape.c
	compile_once hooked.o duktape.c -Og -fno-optimize-sibling-calls -p -I$DUKTAPE
	cc -O1 -p -o js hooked.o "$PROGRAMS/real/js.c" -lm
	./js "$PROGRAMS/real/workload.js" 100
	gprof -b -p js >theirs
	prof-record ./js "$PROGRAMS/real/workload.js" 100
	py 'theirs = {f[6]: int(f[3]) for f in map(str.split, open("theirs")) if len(f) == 7 and f[3].isdigit()}
ours = {r["name"]: int(r["calls"]) for r in rows("--counts") if r["name"] != "main"}
for name in ours:
    if ours[name] != theirs.get(name):
        ours[name] -= sum(int(r["calls"]) for r in rows("--callers=" + name) if r["name"] == name)
assert len(ours) > 300
same(ours, theirs)'
	compile_once plain.o duktape.c -Og -I$DUKTAPE
	cc -O1 -o plain plain.o "$PROGRAMS/real/js.c" -lm
	agrees_with_perf ./plain "$PROGRAMS/real/workload.js" 300
}

@test "python3 is named as well as perf names it" {
	agrees_with_perf python3 -c 'sum(len(str(i * i)) for i in range(9000000))'
}

@test "node is named as well as perf names it" {
	need node
	agrees_with_perf node --jitless -e 'for (let i = 0; i < 1500000; i++) JSON.parse(JSON.stringify({i, s: "x" + i}))'
}

@test "gcc is named as well as perf names it" {
	agrees_with_perf gcc -O2 -D_GNU_SOURCE -I"$ROOT" -c "$ROOT"/*.c
}
