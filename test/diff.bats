#!/usr/bin/env bats
# prof-diff: matching, verdicts, saved reports and outputs. Nothing here is timed.
load lib/common
load lib/record

# side DIRECTORY RUNS FUNCTIONS: that many like runs. FUNCTIONS is Python: {name: (ticks, calls)}.
side() {
	py "import runs; runs.write('$1', [$3] * $2)"
}

# verdicts STATUS [ARGUMENT...]: "name=verdict ..." in order, once the status is right.
verdicts() {
	local got=0
	prof-diff --format=tsv "${@:2}" >verdicts.tsv || got=$?
	paste -d = <(column name <verdicts.tsv) <(column verdict <verdicts.tsv) | paste -s -d ' '
	[ "$got" = "$1" ] || echo "exit status $got"
}

STEADY='"a": (3000, 900), "b": (3000, 900), "c": (3000, 900)'

@test "each kind of change gets its verdict, worst first, and the rest stay quiet" {
	side base 5 "{$STEADY, 'slow': (1000, 5), 'busy': (1000, 100), 'quick': (1000, 5), 'idle': (1000, 100), 'old': (500, 1)}"
	side new 5 "{$STEADY, 'slow': (2500, 5), 'busy': (1500, 150), 'quick': (300, 5), 'idle': (800, 80), 'fresh': (500, 1)}"
	same "$(verdicts 1 base new)" "slow=slower busy=more-calls fresh=new idle=fewer-calls old=gone quick=faster"
	has "$(verdicts 1 base new --all)" "a=same"
	same "$(column base_seconds slow <verdicts.tsv) $(column new_per_call slow <verdicts.tsv)" "10 5"
	within "$(column change_low slow <verdicts.tsv)" 12 15
	same "$(verdicts 0 base base)" ""
}

@test "the limits and --ignore decide what fails" {
	side base 5 "{$STEADY, 'f': (3000, 100), 'g': (3000, 100), 'tiny': (1, 1)}"
	side new 5 "{$STEADY, 'f': (4000, 100), 'g': (3000, 110), 'tiny': (2, 2)}"
	run -1 prof-diff base new --max-time=50
	run -1 prof-diff base new --max-calls=20
	run -0 prof-diff base new --max-time=50 --max-calls=20
	run -0 prof-diff base new --ignore='^f$' --ignore='^g$'
}

@test "a change in calls counts from one run, unless they vary between runs" {
	side base 1 "{'f': (100, 1000)}"
	side new 1 "{'f': (100, 1100)}"
	same "$(verdicts 1 base new)" f=more-calls
	py 'import runs
runs.write("noisy-base", [{"f": (100, n)} for n in (800, 1000, 1200)]); runs.write("noisy-new", [{"f": (100, n)} for n in (900, 1100, 1300)])'
	same "$(verdicts 0 noisy-base noisy-new)" ""
}

@test "a program that is slower throughout fails; from one run, it cannot be decided" {
	side base 5 "{$STEADY}"
	side new 5 '{"a": (3450, 900), "b": (3450, 900), "c": (3450, 900)}'
	run -1 prof-diff base new
	run -0 prof-diff base/0 new/0
	has "${lines[0]}" "Cannot decide"
	has "$output" "runs a side would decide"
}

@test "the counting hook's own time is listed, but never fails or comes first" {
	side base 5 "{$STEADY, 'f': (1000, 100), 'mcount': (500, 0)}"
	side new 5 "{$STEADY, 'f': (1000, 100), 'mcount': (1000, 0)}"
	same "$(verdicts 0 base new)" mcount=slower
	side called 5 "{$STEADY, 'f': (1100, 110), 'mcount': (1000, 0)}"
	same "$(verdicts 1 base called)" "f=more-calls mcount=slower"
}

@test "from one run, what only slowed with the rest comes after what stands out" {
	side base 1 "{$STEADY, 'f': (100, 1000)}"
	side new 1 '{"a": (5100, 900), "b": (5100, 900), "c": (5100, 900), "f": (187, 1100)}'
	same "$(verdicts 1 base new)" "f=more-calls a=slower b=slower c=slower"
}

@test "simulated noise seldom raises an alarm, and a simulated regression nearly always does" {
	python3 "$TESTS/lib/simulate_diff.py"
}

@test "functions match across program names, library versions, clones and Rust hashes" {
	py 'for side, names, lib in ("old", ["f.isra.0", "_ZN1m1g17h0123456789abcdefE"], "libx.so.1.2"), ("new", ["_ZN1m1g17hfedcba9876543210E", "f.constprop.3"], "libx.so.1.3"):
    elf.write(side, [(n, MAIN + 16 * i, 16) for i, n in enumerate(names)]); library(lib, "shared")
    Mon().module(lib, 2**32, 2**33).samples([MAIN, MAIN + 16, 2**32 + 0x1000] * 100).write(side + ".out")'
	same "$(verdicts 0 old.out new.out --base-program=old --new-program=new --all -C)" "f=same m::g=same shared=same"
}

@test "statics of one name are not confused" {
	py 'for side, files in ("old", ["a.c", "b.c"]), ("new", ["b.c", "a.c"]):
    symbols = [("main", MAIN, 16)]
    for i, file in enumerate(files):
        symbols += [(file, 0, 0, elf.LOCAL, elf.FILE), ("init", ALPHA + 16 * i, 16, elf.LOCAL)]
    elf.write(side, symbols)
    calls = {"a.c": 10, "b.c": 500 if side == "old" else 900}
    Mon().calls([(0, ALPHA + 16 * i, calls[f]) for i, f in enumerate(files)]).write(side + ".out")'
	same "$(verdicts 1 -g old.out new.out --base-program=old --new-program=new)" init=more-calls
	same "$(column source <verdicts.tsv)" b.c
}

@test "a report saved in any of our forms matches its own profile" {
	side base 1 "{'f': (300, 123456789), 'ns::g(int, char)': (200, 7), 'h': (100, 1)}"
	local options
	for options in "" -h -x -o "-s -a" -z --counts --format=tsv --unit=ns "-h -x -s" --by=function; do
		read -ra options <<<"$options"
		prof -m base/0 "${options[@]}" >saved
		same "$(verdicts 0 saved base/0 --all | tr ' ' '\n' | grep -c =same)" 3
		same "$(column base_calls f <verdicts.tsv)" 123456789
	done
	prof -m base/0 | prof-diff - base
}

@test "every report of the Solaris corpus is read back, as it is and as people re-save it" {
	need_corpus mon-out
	python3 "$TESTS/lib/read_back.py" "$CORPUS/mon-out"
}

@test "a line that cannot be understood is an error with its number" {
	side base 1 "{$STEADY}"
	prof -m base/0 | sed '3s/30.00/thirty/' >saved
	refuses 2 "saved: line 3" prof-diff saved base
	prof -m base/0 --format=tsv | sed '2i Total\t\t100\t5' >saved
	refuses 2 "saved: line 2: a row of totals" prof-diff saved base
	prof -m base/0 --format=tsv | cut -f 2- >saved
	refuses 2 'saved: line 1: the header has no column "name"' prof-diff saved base
}

@test "trouble gives 2 and the reason" {
	side base 1 "{$STEADY}"
	py 'program(); Gmon().histogram(MAIN, END, [1], unit=b"misses").write()'
	refuses 2 "cannot compare the seconds of base with the misses of gmon.out" prof-diff base gmon.out
	refuses 2 "none: No such file" prof-diff base none
	refuses 2 usage prof-diff base
	mkdir empty
	refuses 2 "holds no runs" prof-diff base empty
}

@test "names stay text in Markdown and JSON, and colour is for terminals" {
	side base 1 '{"a|`b<img>": (100, 1)}'
	side new 1 '{"a|`b<img>": (100, 2)}'
	run -1 prof-diff base new --format=markdown
	has "$output" '| **more-calls** | ` a\x7c\x60b<img>'
	prof-diff base new --format=json >report || true
	py 'import json; j = json.load(open("report")); same((j["regression"], j["functions"][0]["name"]), (True, "a|`b<img>"))'
	local terminal=(python3 -c 'import pty; pty.spawn(["prof-diff", "base", "new"])')
	lacks "$(prof-diff base new)" $'\e'
	has "$("${terminal[@]}" </dev/null)" $'\e[31m'
	lacks "$(NO_COLOR=1 "${terminal[@]}" </dev/null)" $'\e'
}

@test "--repeat and --alternate record a directory of runs for each side, in turns" {
	prof-record --repeat=3 -o base --alternate=new echo a ::: echo b >order 2>/dev/null
	same "$(xargs <order)" "a b b a a b"
	same "$(echo base/* new/*)" "base/run-1.out base/run-2.out base/run-3.out new/run-1.out new/run-2.out new/run-3.out"
	prof-record --repeat=2 -o base true 2>/dev/null
	same "$(echo base/*)" "base/run-1.out base/run-2.out"
}
