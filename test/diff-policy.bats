#!/usr/bin/env bats
# prof-diff's policy: the whole, waiting, layout, and naming the cause.
load lib/common
load lib/record
load lib/diff

# pairs BASE NEW [KEYWORDS [NEW_KEYWORDS]]: sides that were recorded together, with those functions.
pairs() {
	py "import runs
runs.write('base', [{$1}] * 8, 10**6, side=0, **dict(${3-}))
runs.write('new', [{$2}] * 8, 10**6, side=1, **{**dict(${3-}), **dict(${4-})})"
}

@test "the headline says faster or slower only of the whole, and only beyond layout" {
	pairs "$STEADY" '"a": (2960, 0), "b": (2960, 0), "c": (2960, 0)'
	has "$(prof-diff base new)" "No regression: in all 9.000 -> 8.880 s"
	pairs "$STEADY" '"a": (2850, 0), "b": (2850, 0), "c": (2850, 0)'
	has "$(prof-diff base new)" "No regression, and faster: "
	pairs '"big": (9000, 0), "small": (600, 0)' '"big": (9720, 0), "small": (360, 0)'
	run -0 prof-diff base new
	has "${lines[0]}" "No regression, but slower within the limit"
	lacks "${lines[0]}" faster
}

@test "a whole that is faster passes, and lists its price; a period that did less is not faster" {
	pairs "$STEADY, 'f': (500, 10), 'g': (2000, 0)" "$STEADY, 'f': (900, 20), 'g': (500, 0)"
	run -0 prof-diff base new
	has "${lines[0]}" "No regression, and faster, at a price in 1 function"
	has "$output" "more-calls (price)"
	same "$(verdicts 0 base new) $(column excuse f <verdicts.tsv)" "f=more-calls g=faster price"
	side busy 1 "{'wait': (900, 0), 'keys': (300, 0)}" "seconds=[(40, 12, None)], base=4096, build=b'x'"
	side quiet 1 "{'wait': (2000, 0)}" "seconds=[(40, 20, None)], base=4096, build=b'x'"
	same "$(verdicts 1 quiet busy)" "keys=new wait=faster"
}

@test "layout is an excuse only where it can be the cause" {
	local code='"f": 1, "caller": 2, "callee": 3' rest="$STEADY, 'f':"
	local base="base=4096, code={$code}, direct=['caller;f', 'f;callee']"
	pairs "$rest (400, 5)" "$rest (550, 5)" "$base" base=8192
	run -0 prof-diff base new
	[[ $output == *$'\nlayout '*"[same code, new address]"* ]]
	pairs "$rest (400, 5)" "$rest (550, 5)" "$base"
	same "$(verdicts 1 base new) $(column same_code <verdicts.tsv)" "f=slower 1"
	local edited
	for edited in f caller callee; do
		pairs "$rest (400, 5)" "$rest (550, 5)" "$base" "base=8192, code={$code, '$edited': 9}"
		run -1 prof-diff base new
	done
	has "$output" "[same code, but callee changed]"
	pairs "$rest (400, 100)" "$rest (550, 101)" "$base" base=8192
	run -1 prof-diff base new
	pairs "$rest (1000, 5)" "$rest (1400, 5)" "$base" base=8192
	run -1 prof-diff base new
}

@test "a recording shows the edit to a caller or callee that takes no time itself" {
	[ "$(uname -m)" = x86_64 ] || skip "only x86-64 code has fingerprints"
	echo '#define FN __attribute__((noinline))
		volatile long n; FN long limit(void) { return n + LIMIT; }
		FN void hot(void) { n = 0; for (long end = limit(); n < end; n++); }
		FN void driver(void) { for (volatile int i = 0; i < TIMES; i++) hot(); } int main(void) { driver(); }' >app.c
	cc -O1 -DLIMIT=5000000 -DTIMES=2 -o old app.c
	cc -O1 -DLIMIT=5000000 -DTIMES=9 -o driver app.c
	cc -O1 -DLIMIT=25000000 -DTIMES=2 -o limit app.c
	local edited
	for edited in driver limit; do
		prof-record --repeat=3 -o base --together=new ./old ::: ./$edited
		judged base new
		likely has "$output" "hot  [same code, but $edited changed]"
	done
}

# waits STATUS BASE NEW: pairs with those (elapsed, CPU, asleep) seconds.
waits() {
	pairs "$STEADY" "$STEADY" "seconds=[$2] * 8" "seconds=[$3] * 8"
	run "-$1" prof-diff base new
}

@test "waiting fails, and neither sharing a CPU nor queueing for one causes or hides that" {
	waits 1 "(18, 9, 0)" "(18, 9, 3)"
	has "${lines[0]}" "Regression: it waits longer: elapsed 9.000 -> 12.000 s, +33.3%"
	has "$output" "--wall"
	waits 0 "(18, 9, 0)" "(30, 9, 0)"
	waits 0 "(18, 9, 0)" "(18.5, 9, 0.5)"
	waits 1 "(18, 9, None)" "(20, 9, None)"
	waits 0 "(18, 9, None)" "(18.8, 9.8, None)"
	waits 0 "(9, 9, None)" "(8.5, 7, None)"
	waits 1 "(18, 9, 0)" "(18, 9, 3)"
	run -0 prof-diff base/0 new/0
	has "${lines[0]}" "Cannot decide: elapsed 9.000 -> 12.000 s"
}

@test "short sleeps are seen in runs that shared a CPU" {
	echo '#include <unistd.h>
		int main(void) { for (int i = 0; i < 20; i++) { for (volatile int n = 0; n < 700000; n++); if (NAP) usleep(NAP); } }' >nap.c
	cc -O2 -DNAP=0 -o old nap.c && cc -O2 -DNAP=4000 -o napping nap.c
	prof-record --repeat=4 -o base --together=new ./old ::: ./napping
	sampled "$(rows sleep_seconds --usage -m new/run-1.out)" 0.06 0.2
	judged base new
	prof-diff --format=json base new >report || same $? "$status"
	py 'import json; print(bool(json.load(open("report"))["elapsed"]["regression"]))' >waits-longer
	likely same "$(cat waits-longer)" True
}

CALLERS="'main;other': (3000, 0), 'main;load;checksum': (4000, 0)"

@test "with stacks, the caller whose path grew leads, and only its frames have a colour" {
	pairs "$CALLERS, 'main;save;write;checksum': (700, 0)" "$CALLERS, 'main;save;write;checksum': (2800, 0)" base=4096
	same "$(verdicts 1 base new)" "write=slower checksum=slower"
	same "$(column inclusive <verdicts.tsv | xargs) $(column cause checksum <verdicts.tsv)" "1 0 write"
	run -1 prof-diff base new
	has "${lines[0]}" "Regression in 1 function"
	[[ ${lines[2]} == *inclusive*" write" && ${lines[3]} == *own*"└ checksum" ]]
	run -1 prof-diff --format=html base new
	has "$(grep 'frame worse' <<<"$output")" "checksum: 0.700 → 2.800 s"
	has "$(grep 'frame dim' <<<"$output")" "checksum: 4.000 → 4.000 s"
	has "${output#*<details>}" other
}

@test "a function that slowed for all its callers is its own cause, unless it is a library's" {
	pairs "$CALLERS, 'main;save;checksum': (700, 0)" \
		"$CALLERS, 'main;load;checksum': (6000, 0), 'main;save;checksum': (1050, 0)" base=4096
	same "$(verdicts 1 base new)" checksum=slower
	pairs "$CALLERS, 'main;order;std::sort;std::swap': (700, 0)" "$CALLERS, 'main;order;std::sort;std::swap': (1400, 0)" base=4096
	same "$(verdicts 1 base new)" "order=slower std::swap=slower"
}

@test "a path fails though its growth is spread over small functions" {
	pairs "$CALLERS, **{f'main;parse;f{i}': (20, 0) for i in range(20)}" \
		"$CALLERS, **{f'main;parse;f{i}': (40, 0) for i in range(20)}" base=4096
	same "$(verdicts 1 base new)" parse=slower
}

@test "a function from a system header is not the user's own, whatever its name" {
	mkdir -p usr/include
	echo '__attribute__((noinline)) static void fill(void) { for (volatile int i = 0; i < TIMES; i++); }' >usr/include/fill.h
	echo '#include "usr/include/fill.h"
		__attribute__((noinline)) void mine(void) { fill(); __asm__(""); } int main(void) { mine(); }' >app.c
	cc -O1 -g -DTIMES=10000000 -o old app.c && cc -O1 -g -DTIMES=60000000 -o slow app.c
	prof-record --stacks --repeat=3 -o base --together=new ./old ::: ./slow
	judged base new
	verdicts "$status" base new >found
	lacks "$(cat found)" "exit status"
	likely has "${lines[0]}" Regression
	likely same "$(cut -d ' ' -f 1-2 found)" "mine=slower fill=slower"
}

@test "an undecided function is named, and no large change is called the same" {
	side base 5 "{$STEADY, 'suspect': (200, 0), 'rare': (1, 0)}"
	side new 5 "{$STEADY, 'suspect': (230, 0), 'rare': (3, 0)}"
	run -0 prof-diff base new
	has "${lines[0]}" "Cannot decide"
	[[ ${lines[2]} == "unsure (undecided)"*suspect* ]]
	has "$(verdicts 0 --all base new)" rare=unsure
}

@test "people get brief names, and programs get them as they are" {
	py 'import runs
names = {"_ZNKSt6vectorIiSaIiEE4sizeEv": "std::vector::size", "_Z4nameB5cxx11v.isra.0": "name", "_ZN2ns1fIiEEvT_": "ns::f",
    "unsigned long ns::g<std::pair<int, char> >(int) const &": "ns::g", "_ZZNK1A1fEvENKUliE_clEi": "A::f::{lambda#1}::operator()",
    "bool operator< <int>(A<int>, A<int>)": "operator<", "_ZN12_GLOBAL__N_11hEv": "(anonymous namespace)::h", "_Znwm": "operator new",
    "py::f:<string>": "py::f:<string>", "main.(*T).run": "main.(*T).run", "_ZN1m1g17h0123456789abcdefE": "m::g"}
for side, calls in ("base", 1), ("new", 2):
    runs.write(side, [{name: (100, calls) for name in names}], base=4096)
def diff(*options):
    return subprocess.run(["prof-diff", *options, "base", "new"], capture_output=True, text=True).stdout
same(sorted(line.split("500ms  ")[1] for line in diff().splitlines() if "500ms" in line), sorted(names.values()))
assert "` std::vector::size `" in diff("--format=markdown") and ">std::vector::size<" in diff("--format=html")
assert "std::vector<int, std::allocator<int> >::size() const" in diff("-C")
assert all("_ZNKSt6vectorIiSaIiEE4sizeEv" in diff(f"--format={format}") for format in ("tsv", "json"))'
}

@test "a new function that ends in a tail call is the cause, if its calls account for the growth" {
	local before="'main;other': (3000, 0), 'main;step;work': (1000, 3000)"
	local after="'main;other': (3000, 0), 'main;step;work': (2000, 6000)"
	pairs "$before" "$after, 'main;step;audit': (0, 3000)" base=4096 "direct=['audit;work']"
	same "$(verdicts 1 base new) $(column cause work <verdicts.tsv)" "audit=new work=more-calls audit"
	has "$(prof-diff base new)" "Regression in 1 function"
	pairs "$before" "$after, 'main;step;audit': (0, 10)" base=4096 "direct=['audit;work']"
	verdicts 1 base new >/dev/null
	lacks "$(column cause work <verdicts.tsv)" audit
}
