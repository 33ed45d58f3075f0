#!/usr/bin/env bats
# prof-record --sizes and prof-diff --growth.
load lib/common
load lib/record

# sweep DIRECTORY FUNCTIONS [SIZES] [KEYWORDS]: a run at each size n. FUNCTIONS is Python, such as
# {stack: (samples, calls)}, in which k is n in thousands.
sweep() {
	py "import runs; sizes = [${3:-1000, 2000, 4000, 8000}]
runs.write('$1', [{f: (int(s), int(c)) for f, (s, c) in {$2}.items()} for n in sizes for k in [n / 1000]],
           period_ns=10**6, sizes=sizes, ${4-})"
}

# grows STATUS ARGUMENT...: "name=verdict ..." in order, once the status is right.
grows() {
	local got=0
	prof-diff --growth --format=tsv "${@:2}" >growth.tsv || got=$?
	paste -d = <(column name <growth.tsv) <(column verdict <growth.tsv) | paste -s -d ' '
	[ "$got" = "$1" ] || echo "exit status $got"
}

LINEAR='"main": (1, 1), "parse": (100 * k, 1000 * n)'
PAIRS='"same": (10 * k * k, n * (n - 1) / 2)'

@test "the fit holds with constants, noise, steps and mixed terms" {
	cc -O1 -D_GNU_SOURCE -I"$ROOT" -o fit "$TESTS/programs/rigs/growth-fit.c" "$ROOT/diff/growth/fit.c" -lm
	./fit
}

@test "each run gets its size in its arguments and its environment, and stores it" {
	# shellcheck disable=SC2016
	run -0 --separate-stderr prof-record --sizes=30,10,25 -o runs sh -c 'echo "$1 $PROF_SIZE"' - 'a{size}-{size}'
	same "$output" $'a10-10 10\na25-25 25\na30-30 30'
	has "$(prof-diff --growth --format=json runs)" '"sizes": [10,25,30]'
	refuses 2 "different sizes, which is for --growth" prof-diff runs runs
	prof -m runs/run-1.out -m runs/run-2.out --sum=runs/sum.out
	refuses 2 "sum.out: has no size" prof-diff --growth runs
}

@test "repeated sizes are shuffled, and both commands get each" {
	prof-record --sizes=1,2,3,4,5,6 --repeat=2 -o a --alternate=b echo 'a{size}' ::: echo 'b{size}' >order
	same "$(sort order | paste -s -d ' ')" "$(echo {a,b}{1..6}{,})"
	[ "$(grep a order | paste -s -d ' ')" != "$(echo a{1..6} a{1..6})" ]
}

@test "bad sizes and options are refused, and a run that fails is trouble" {
	refuses 125 "takes from 3 to 64 sizes" prof-record --sizes=1,2 true
	refuses 125 "takes from 3 to 64 sizes" prof-record --sizes="$(seq -s, 65)" true
	refuses 125 "has 2 twice" prof-record --sizes=1,2,2 true
	refuses 125 "--sizes" prof-record --sizes=0,1,2 true
	refuses 125 "not for repeated runs" prof-record --sizes=1,2,3 --follow true
	run -1 prof-record --sizes=1,2,3 -o runs test '{size}' != 3
	refuses 2 "ended with status 1" prof-diff --growth runs
	prof-diff --growth --any-status runs
	rm runs/run-3.out
	refuses 2 "needs runs at 3 sizes, and it has 2" prof-diff --growth runs
	refuses 2 "--max-growth is for --growth" prof-diff --max-growth=2 runs runs
	refuses 2 "--total does not go with --growth" prof-diff --growth --total runs
}

@test "calls or time that grow as a square fail, up to the limit" {
	sweep runs "$LINEAR, $PAIRS, 'strlen': (20 * k * k, n)"
	same "$(grows 1 runs)" "strlen=too-fast same=too-fast"
	same "$(column unit <growth.tsv | xargs) $(column exponent <growth.tsv | xargs)" "seconds calls 2 2"
	same "$(column values same <growth.tsv)" 499500,1999000,7998000,31996000
	same "$(grows 0 --max-growth=2.2 runs)" ""
	same "$(grows 1 --ignore=same runs)" "strlen=too-fast"
}

@test "a small square fails by its share at ten times the size, and a tiny one does not" {
	sweep runs "$LINEAR, 'small': (0, 500 * k * k), 'tiny': (0, 50 * k * k)"
	same "$(grows 1 runs)" "small=too-fast"
	within "$(column percent <growth.tsv)" 0.39 0.41
	within "$(column projected_percent <growth.tsv)" 3.7 3.9
}

@test "projected shares are those of one whole, however many functions are only suspected" {
	sweep runs "'main': (1, 0), **{f'f{i}': (0.6 * k * k, 0) for i in range(8)}"
	has "$(grows 1 runs)" f7=unsure
	within "$(column projected_percent f7 <growth.tsv)" 12 13
}

@test "a threshold is a step and does not fail, nor does the time that follows it" {
	sweep last "$LINEAR, 'spill': (0, {1: 86, 2: 185, 4: 387, 8: 113613}[k])"
	same "$(grows 0 last)" "spill=step"
	sweep middle "$LINEAR, 'spill': {1: (3, 86), 2: (14, 185), 4: (70, 20000), 8: (350, 113613)}[k]"
	same "$(grows 0 middle)" "spill=step"
}

@test "time that appears only at the two largest sizes is not yet a power, even in the whole" {
	sweep runs "'start': (20 + 5 * k, 0), 'copy': ({1: 1, 2: 4, 4: 166, 8: 1173}[k], 0)"
	same "$(grows 0 runs)" "copy=unsure"
}

@test "one stray sample at the largest size does not make the whole a suspect" {
	sweep runs "'visit': (k == 8, n)"
	run -0 prof-diff --growth runs
	has "$output" "No growth past the limit in calls"
}

@test "exponential growth fails at sizes that are close together" {
	sweep runs "'fib': (0, 1.618 ** n)" "20, 22, 24, 26"
	same "$(grows 1 runs)" "fib=too-fast"
}

@test "where the sizes cannot tell, it names sizes that do" {
	local brief="'scan': (k * k, 0)" sizes
	sweep runs "$brief"
	run -0 prof-diff --growth runs
	has "$output" "Cannot decide"
	sizes=$(sed -n 's/.*--sizes=\([0-9,]*\) .*/\1/p' <<<"$output")
	sweep larger "$brief" "$sizes"
	same "$(grows 1 larger)" "scan=too-fast"

	sweep close "$LINEAR, $PAIRS" "8000, 8100, 8200"
	has "$(prof-diff --growth close)" "Cannot decide"
	sweep counted "'parse': (k, 1000 * n)"
	has "$(prof-diff --growth counted)" "too little time to judge"
	has "$(prof-diff --growth counted | head -n 1)" "Cannot decide for time."
}

@test "growth that is spread over many functions fails as the whole's" {
	sweep runs "**{f'f{i}': (k * k / 4, 0) for i in range(40)}" "2000, 4000, 8000, 16000"
	has "$(grows 1 runs)" "<whole program>=too-fast"
}

@test "with a base, only new or steeper growth fails, also after a rename" {
	sweep linear "$LINEAR" && sweep square "$LINEAR, $PAIRS" && sweep renamed "$LINEAR, ${PAIRS/same/equal}"
	sweep cubic "$LINEAR, 'same': (0, k * n * n)" && sweep second "$LINEAR, $PAIRS, 'more': (0, n * n)"
	same "$(grows 1 linear square)" "same=too-fast"
	same "$(grows 0 square square)" "same=as-in-base"
	same "$(grows 0 square renamed)" "equal=as-in-base"
	same "$(grows 1 square cubic)" "same=too-fast"
	same "$(grows 1 square second)" "more=too-fast same=as-in-base"
	same "$(grows 0 square linear)" ""
	sweep uncounted "'parse': (100 * k, 0)"
	refuses 2 "square has calls and uncounted has none" prof-diff --growth uncounted square
}

@test "the outermost function that grows is named once, with its callees beneath it" {
	sweep runs "$LINEAR, 'main;dedupe;same': (2 * k * k, n * n), 'main;dedupe;same;strcmp': (20 * k * k, 2 * n * n)"
	same "$(grows 1 runs)" "same=too-fast strcmp=too-fast"
	run -1 prof-diff --growth runs
	has "$output" "Grows too fast: calls of same, as n^2.0 (limit 1.5)"
	has "$output" "same, called by dedupe"
	has "$output" "└ strcmp"

	sweep two "$LINEAR, 'main;join;next': (9 * k * k, n * n), 'main;join;fetch': (5 * k * k, n * n)"
	same "$(grows 1 two)" "join=too-fast next=too-fast fetch=too-fast"
	same "$(column value join <growth.tsv) $(column cause <growth.tsv | xargs)" "128000000 join join"
}

@test "causes are ordered by the time that they will cost, and not by their calls" {
	sweep runs "'main;tally;inc': (2 * k * k, n * n), 'main;tally;dec': (k * k, n * n), 'main;load;copy': (20 * k * k, n)"
	same "$(grows 1 runs)" "copy=too-fast tally=too-fast inc=too-fast dec=too-fast"
}

@test "a suspect with most of the time leads a failure that is only its side effect" {
	local marking="'main;mark': (0, 100 * k * k), 'main;new': (1, 10 * n)"
	sweep runs "$marking, 'main;append;copy': ({1: 23, 2: 56, 4: 98, 8: 311}[k], n)"
	same "$(grows 1 runs)" "copy=unsure mark=too-fast"
	has "$(prof-diff --growth runs)" "Grows too fast: calls of mark,"
	has "$(prof-diff --growth runs)" "not proven, but has most of the time; --sizes="
	sweep linear "$marking, 'main;append;copy': (40 * k, n)"
	same "$(grows 1 linear)" "mark=too-fast"
}

@test "beside a failure, a proven whole fails the function that has most of it" {
	sweep runs "'start': (20 + 5 * k, 0), 'copy': ({1: 1, 2: 4, 4: 166, 8: 1173}[k], 0), 'mark': (0, n * n)"
	same "$(grows 1 runs)" "copy=too-fast mark=too-fast"
}

@test "the calls of nameless code beneath one cause do not push down the next" {
	sweep runs "'main;mark': (20 * k * k, n), 'main;append': (9 * k * k, n),
		**{f'main;mark;<gc+0x{i}>': (k * k, n * n) for i in (1, 2, 3)}"
	[[ $(grows 1 runs) == "mark=too-fast append=too-fast <gc+"* ]]
	run -1 prof-diff --growth runs
	lacks "$output" "<gc+" && has "$output" "--all lists 3 more"
}

@test "the caller is the one through which a function grows, past shared helpers and recursion" {
	sweep start "'main;setup;copy': (300, 1), 'main;append;copy': (k * k / 4, 1)" "4000, 8000, 16000, 32000, 33000"
	grows 1 --all start >/dev/null
	same "$(column called_by copy <growth.tsv | sort -u)" append

	sweep helper "'main;load;<lib+0x10>;hash': (900, n), 'main;find;<lib+0x10>;copy': (9 * k * k, n)"
	same "$(grows 1 helper) $(column called_by <growth.tsv)" "copy=too-fast find"
	sweep nested "**{'main;run;' + '<lib+0x10>;<lib+0x20>;' * i + 'copy': (3 * k * k, n) for i in (1, 2, 3)}"
	same "$(grows 1 nested) $(column called_by <growth.tsv)" "copy=too-fast run"
}

@test "time that is spread over a function's callees fails as that function's" {
	local spread="'main;parse': (5 * k, 0), **{f'main;run;match;f{i}': (k * k / 2, 0) for i in range(20)}"
	sweep runs "$spread"
	has "$(grows 1 runs)" "match=too-fast"
	same "$(column regression <growth.tsv | grep -c 1)" 1
	has "$(prof-diff --growth runs)" "Grows too fast: time beneath match,"
	has "$(grows 0 runs runs)" "match=as-in-base"
	same "$(grows 0 --ignore='^f[0-9]' runs)" ""
}

@test "a threshold does not fail as the time beneath its caller" {
	sweep runs "'main;run': (20 + 5 * k, 0), 'main;run;copy': ({1: 1, 2: 4, 4: 166, 8: 1173}[k], 0)"
	same "$(grows 0 runs)" "copy=unsure"
}

@test "a square that noise has flattened is not sent to sizes that would take hours" {
	sweep runs "'scan': ({1: 14, 2: 37, 4: 120, 8: 368}[k], 0)"
	has "$(prof-diff --growth runs)" "--sizes=2000,4000,8000,16000 should"
}

@test "every output is well formed, and keeps a name as text" {
	sweep runs "$LINEAR, '<img src=x>\`|\x1b[2J': (10 * k * k, n * n)"
	for format in text markdown json html; do
		run -1 prof-diff --growth --format=$format -C --output=out.$format runs
	done
	run -1 grep -l $'\x1b' out.*
	has "$(cat out.markdown)" 'calls of ` <img src=x>\x60\x7'
	py 'import json, re, xml.dom.minidom
report = json.load(open("out.json"))
same((report["regression"], report["functions"][0]["values"]), (True, [n * n for n in report["sizes"]]))
page = open("out.html").read()
same(("<img" in page, "nan" in re.findall("[a-z]+", page)), (False, False))
plots = [xml.dom.minidom.parseString(svg) for svg in re.findall("<svg viewBox.*?</svg>", page, re.S)]
same(len(plots), 2)
heights = [float(c.getAttribute("cy")) for c in plots[0].getElementsByTagName("circle")][4:8]
rises = [a - b for a, b in zip(heights, heights[1:])]
assert 0 < min(rises) and max(rises) - min(rises) < 0.3, "a power is a straight line"'
}

@test "a real program's calls and bytes are fitted, and the cost of counting is never a cause" {
	[ "$(uname -m)" = x86_64 ] || skip "--calls is for x86-64"
	cc -O1 -fno-builtin -fno-inline -o app -x c - <<<'#include <stdlib.h>
		volatile int sink;
		void same(int i) { sink += i; sink ^= i; }
		void extend(int n) { free(malloc(n * 8)); sink++; }
		void dedupe(int n) { for (int i = 0; i < n; i++) same(i); }
		int main(int c, char **v) { for (int i = 0; i < atoi(v[1]); i++) dedupe(i), extend(i); }'
	prof-record --calls=arcs --heap --sizes=200,400,800,1600 -o runs ./app '{size}'
	local found
	found=$(grows 1 runs)
	has "$found" same=too-fast && has "$found" extend=too-fast && lacks "$found" "exit status"
	same "$(column called_by same <growth.tsv) $(column unit extend <growth.tsv)" "dedupe bytes"
	lacks "$(grows 1 --all runs)" mcount
	lacks "$(grows 1 --heap=count runs)" extend
}

# A program in which load has an inlined loop, dedupe, that calls the static function same.
build_pairs() {
	cc -O2 "$@" -o app -x c - <<<'#include <stdlib.h>
		volatile int sink;
		static __attribute__((noinline)) void same(int i) { for (int k = 0; k < 4; k++) sink ^= i; }
		static inline __attribute__((always_inline)) void dedupe(int n) {
			for (int i = 0; i < n; i++)
				for (int j = 0; j < i; j++)
					BODY;
		}
		__attribute__((noinline)) void load(int n) { dedupe(n); sink++; }
		int main(int c, char **v) { load(atoi(v[1])); return 0; }'
}

@test "growth in stripped code leads to the nearest caller with a name" {
	[ "$(uname -m)" = x86_64 ] || skip "--calls is for x86-64"
	build_pairs -DBODY='same(j)' -rdynamic -s
	prof-record --calls --stacks --sizes=500,1000,2000,6000 -o runs ./app '{size}'
	run -1 prof-diff --growth runs
	[[ ${lines[0]} == "Grows too fast: calls of <app+0x"*"> (called by load), as n^2.0"* ]]
	has "$(grows 0 runs runs)" "<app>=as-in-base"
}

@test "a loop that was inlined is named" {
	build_pairs -DBODY='sink = sink * 3 + j' -g
	prof-record --stacks --sizes=2000,4000,8000,16000 -o runs ./app '{size}'
	# So brief a run may leave the verdict open, so the limit is low.
	has "$(prof-diff --growth --max-growth=0.6 runs)" "dedupe (inlined in load), called by main"
}
