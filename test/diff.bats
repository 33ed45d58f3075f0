#!/usr/bin/env bats
# prof-diff: matching, verdicts, saved reports and outputs. Nothing here is timed.
load lib/common
load lib/diff

@test "each kind of change gets its verdict, worst first, and the rest stay quiet" {
	side base 5 "{$STEADY, 'slow': (1000, 5), 'busy': (1000, 100), 'quick': (1000, 5), 'idle': (1000, 100)}"
	side new 5 "{$STEADY, 'slow': (2500, 5), 'busy': (1500, 150), 'quick': (300, 5), 'idle': (800, 80)}"
	same "$(verdicts 1 base new)" "slow=slower busy=more-calls idle=fewer-calls quick=faster"
	has "$(verdicts 1 base new --all)" "a=same"
	same "$(column base_seconds slow <verdicts.tsv) $(column new_per_call slow <verdicts.tsv)" "10 5"
	within "$(column change_low slow <verdicts.tsv)" 12 15
	same "$(verdicts 0 base base)" ""
	warns "both sides are base" prof-diff base ./base/
	side steady 5 "{$STEADY}"
	side more 5 "{$STEADY, 'fresh': (500, 1)}"
	same "$(verdicts 1 steady more) $(verdicts 0 more steady)" "fresh=new fresh=gone"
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

# bats test_tags=plain-only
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
	for options in "" -h -x -o "-s -a" -z --counts --format=tsv --format=csv --unit=ns "-h -x -s" --by=function; do
		read -ra options <<<"$options"
		prof -m base/0 "${options[@]}" >saved
		same "$(verdicts 0 saved base/0 --all | tr ' ' '\n' | grep -c =same)" 3
		same "$(column base_calls f <verdicts.tsv)" 123456789
	done
	prof -m base/0 | prof-diff - base
}

# bats test_tags=plain-only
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

@test "our CSV reads back with its names whole, also as a spreadsheet saves it" {
	side base 1 "{'=a,\"b\"': (300, 5), 'c\\\\td e': (200, 7), '\\'f': (100, 1)}"
	prof -m base/0 --format=csv >saved.csv
	py 'import csv
csv.writer(open("semicolons.csv", "w", encoding="utf-8-sig"), delimiter=";", quoting=csv.QUOTE_ALL).writerows(csv.reader(open("saved.csv")))'
	local saved
	for saved in saved.csv semicolons.csv; do
		same "$(verdicts 0 $saved base/0 --all)" "'f=same =a,\"b\"=same c\\\\td e=same"
	done
	prof -m base/0 --format=json >saved.json
	refuses 2 "JSON is not read back" prof-diff saved.json base
}

@test "the output cannot replace an input, under any name" {
	side base 2 "{$STEADY}"
	prof -m base/0 >saved
	cp -r base saved "$(mktemp -d kept.XXX)"
	ln base/1 hard && ln -s saved soft
	local output
	for output in saved soft base/../base/0 hard; do
		refuses 2 "$output: it is" prof-diff --output=$output saved base
	done
	# shellcheck disable=SC2094
	refuses 2 "one of the inputs" prof-diff --output=saved - base <saved
	diff -r base kept.*/base && cmp saved kept.*/saved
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

@test "of several damaged runs the first is named, though others are being loaded" {
	side base 6 "{$STEADY}"
	side new 6 "{$STEADY}"
	truncate -s -8 new/3 new/4
	refuses 2 "new/3: " prof-diff base new
	lacks "$(prof-diff base new 2>&1)" new/4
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

@test "sides with neither samples nor calls are trouble" {
	side none 3 '{"f": (0, 0)}'
	side some 3 '{"f": (5, 0)}'
	refuses 2 "none: a run has neither time nor calls" prof-diff none none
	refuses 2 "none: a run has neither time nor calls" prof-diff some none
}

@test "sides whose commands ended differently are trouble" {
	side base 3 "{$STEADY}" end=0
	side failed 3 '{"a": (3000, 900)}' end=3
	side killed 1 '{"a": (3000, 900)}' end=256+9
	refuses 2 "failed/0 ended with status 3, but the command of base/0 ended with status 0" prof-diff base failed
	refuses 2 "was killed by signal 9" prof-diff killed base
	refuses 2 "was killed by signal 9" prof-diff killed killed
	side unfinished 1 "{$STEADY}" end=512
	refuses 2 "unfinished/0 is an unfinished recording" prof-diff unfinished unfinished
	run -0 prof-diff --any-status base failed
	warns "ended with status 3" prof-diff failed failed
	cp killed/0 base/1
	refuses 2 "base/1 was killed" prof-diff base base
}

@test "beside a saved report, a command that failed is trouble only if it fell short" {
	side whole 1 "{$STEADY}" end=1
	side short 1 '{"a": (3000, 900)}' end=1
	prof -m whole/0 --counts >counts.txt
	run -0 prof-diff counts.txt whole
	refuses 2 "ended with status 1, and did less than counts.txt" prof-diff counts.txt short
}

@test "a gate on counts fails a new function with many calls, but not a renamed one" {
	side base 1 "{$STEADY, 'old': (9, 5000)}"
	prof -m base/0 --counts >counts.txt
	side added 1 "{$STEADY, 'old': (9, 5000), 'extra': (0, 5000)}"
	same "$(verdicts 1 counts.txt added)" extra=new
	side few 1 "{$STEADY, 'old': (9, 5000), 'extra': (0, 5)}"
	same "$(verdicts 0 counts.txt few)" extra=new
	side renamed 1 "{$STEADY, 'fresh': (9, 5000)}"
	same "$(verdicts 0 counts.txt renamed)" "fresh=new old=gone"
	side busier 1 "{$STEADY, 'fresh': (9, 6000)}"
	same "$(verdicts 1 counts.txt busier)" "fresh=new old=gone"
}

@test "tiny changes of calls are one line for people, and rows for programs" {
	side base 1 "{$STEADY, 'real': (900, 100), **{f'f{i}': (0, 3) for i in range(40)}}"
	side new 1 "{$STEADY, 'real': (900, 200), **{f'f{i}': (0, 2 + i % 2 * 3) for i in range(40)}}"
	local format
	for format in text markdown html; do
		run -1 prof-diff --format=$format base new
		has "$output" "40 more functions changed too little to matter (40 calls more, 20 fewer)"
		has "$output" "real (in program)"
		lacks "${output%%<details>*}" "f39 (in program)"
	done
	has "$(prof-diff --all base new)" "f39 (in program)"
	has "$(verdicts 1 base new)" f39=more-calls
}

@test "--total names the deepest function that explains a change" {
	local rest='"main;idle": (3000, 0), "main;serve": (300, 0), "main;serve;log": (2000, 0)'
	side base 5 "{$rest, 'main;serve;parse;lex': (2000, 0)}"
	side new 5 "{$rest, 'main;serve;parse;lex': (4000, 0)}"
	same "$(verdicts 1 --total base new)" lex=slower
	has "$(verdicts 1 --total --all base new)" serve=slower
	same "$(column explained_by serve <verdicts.tsv) $(column new_seconds serve <verdicts.tsv)" "lex 63"
	side flat 5 "{$STEADY}"
	refuses 2 "flat/0: has no stacks" prof-diff --total base flat
}

@test "--total finds a caller that asks more of a shared callee, and a cycle that slowed" {
	local rest='"main;a": (9000, 0), "main;b": (9000, 0), "main;a;copy": (9000, 0)'
	side base 5 "{$rest, 'main;parse;copy': (600, 0)}"
	side new 5 "{$rest, 'main;parse;copy': (1200, 0)}"
	run -0 prof-diff base new
	has "$(verdicts 1 --total base new)" parse=slower
	side base 5 "{$rest, **{f'main;even;odd;even;leaf{i}': (20, 0) for i in range(50)}}"
	side new 5 "{$rest, **{f'main;even;odd;even;leaf{i}': (40, 0) for i in range(50)}}"
	[[ $(verdicts 1 --total base new) =~ ^(even|odd)=slower$ ]]
}

@test "pairs are compared as pairs, whatever the machine did between them" {
	py 'import runs
speeds = [1, 1.3, 0.9, 1.15, 1.5, 1.05]
for name, side, factor in ("base", 0, 1), ("new", 1, 1.02), ("apart", None, 1.02):
    runs.write(name, [{f"f{i}": (round(1000 * s * factor), 0) for i in range(9)} for s in speeds], 125000, side=side)'
	run -1 prof-diff --max-time=1 base new
	has "$output" "Regression in the whole"
	has "$output" "in pairs"
	run -0 prof-diff --max-time=1 base apart
	lacks "$output" "in pairs"
}

@test "a callgrind file is exact from a pipe too, and as saved TSV" {
	local count
	for count in 1000 1020; do
		printf 'events: Ir\nfn=f\n1 %d\nfn=g\n2 5000\n' $count >$count
	done
	run -1 prof-diff --max-time=1 - 1020 < <(cat 1000)
	prof --format=tsv -m 1000 >saved
	run -1 prof-diff --max-time=1 saved 1020
}
