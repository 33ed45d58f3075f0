#!/usr/bin/env bats
# prof-record --heap, and reporting on the heap.
load lib/common
load lib/record

setup_file() {
	compile allocator allocator.c -fno-builtin -pthread -ldl -lm -Wl,-z,now
	compile keepers keepers.c -fno-builtin -pthread
	COMPILER=c++ compile operators operators.cc -fno-builtin -std=c++17
	"$BUILD/prof-record" --heap -o "$BIN/phases.out" "$BIN/allocator" phases >/dev/null
}

# own MEASURE FUNCTION [PROF_ARGUMENT...]
own() {
	prof --format=tsv --heap="$1" "${@:3}" | column self_count "$2" | total
}

# made FUNCTION COUNT BYTES
made() {
	same "$(own count "$1") $(own bytes "$1")" "$2 $3"
}

# near COLUMN FUNCTION TRUTH [PROF_ARGUMENT...]: an estimate is within three times its stated error,
# which is less than a fifth of it.
near() {
	prof --format=tsv "${@:4}" >report.tsv
	local error
	error=$(column "$1_error" "$2" <report.tsv)
	within "$error" 0 $(($3 / 5))
	within "$(column "$1_count" "$2" <report.tsv)" $(($3 - 3 * error)) $(($3 + 3 * error))
}

@test "each of the C library's functions counts once, and keeps its result, alignment and errno" {
	for clock in $(clocks); do
		recorder "$clock"
		same "$("${RECORDER[@]}" --heap "$BIN/allocator" forms 2>&1)" "done"
		made every_form 9 4500
		same "$(own live every_form)" 900
	done
}

@test "each form of operator new counts once for its caller, even after an exception" {
	prof-record --heap "$BIN/operators" throw
	made maker 8 3688
	same "$(own live maker)" 0
	lacks "$(prof --heap)" _Zn
}

# bats test_tags=plain-only
@test "other allocators are counted, preloaded or linked" {
	for name in libjemalloc.so.2 libtcmalloc_minimal.so.4 libmimalloc.so.2; do
		library=$(cc -print-file-name="$name")
		[ -f "$library" ] || not_installed "$name"
		prof-record --heap env LD_PRELOAD="$library" "$BIN/operators"
		made maker 8 3688
		same "$(own live maker)" 0
		compile linked allocator.c -fno-builtin -pthread -ldl -lm "$library"
		prof-record --heap "$BIN/linked" forms any-errno
		made every_form 9 4500
		same "$(($(own bytes copier) + $(own bytes strdup)))" 6
	done
}

@test "threads and children are counted, with calls too, and any thread can free a block" {
	for clock in $(clocks | grep -v refused); do
		for calls in "" $([ "$(uname -m)" != x86_64 ] || echo --calls-module=allocator); do
			prof-record --clock="$clock" --heap ${calls:+"$calls"} "$BIN/allocator" family 2>err
			same "$(cat err)" ""
			made small 140000 3360000
			same "$(own live wrapper)" 0
			[ -z "$calls" ] || same "$(prof --format=tsv | column calls small)" 7
		done
	done
}

@test "callers, the peak and what stays live are estimates that hold within their errors" {
	cp "$BIN/phases.out" mon.out
	made wrapper 80000 80000000
	near total churn 60000000 --heap
	near total hoard 20000000 --heap=peak
	near self wrapper 20000000 --heap=peak
	near self leak 3000000 --heap=live
	same "$(own live wrapper)" 0
	has "$(prof --heap)" "80.0 MB"
	has "$(prof --heap=peak)" "+/-"
}

@test "a small peak among many brief blocks is divided well among callers at one depth" {
	prof-record --heap "$BIN/keepers" mixed
	prof --heap=peak --total --format=tsv >report.tsv
	for n in $(seq 0 15); do
		within "$(column total_count "keeper$n" <report.tsv)" 170000 230000
	done
}

@test "a brief block that happens to be tracked makes no peak" {
	prof-record --heap "$BIN/keepers" brief
	same "$(own peak brief) $(own peak wrapper)" "64000 1000000"
	within "$(prof --timeline --format=tsv | column live_bytes | sort -n | tail -n 1)" 1000000 1064000
	# A rise between two samples would have left no sign.
	within "$(prof --heap=peak --format=tsv | column self_error brief)" 64000 1e9
}

@test "small blocks are sampled after large ones have made the stride long" {
	prof-record --heap "$BIN/keepers" rise
	within "$(own peak wrapper)" 1800000 2200000
}

@test "the error of a level heap's peak covers the noise that chose its moment" {
	held=0
	for _ in 1 2 3; do
		prof-record --heap "$BIN/keepers" level
		off=$(($(own peak level) - 500000))
		held=$((held + (${off#-} <= $(prof --heap=peak --format=tsv | column self_error level))))
	done
	within $held 2 3 # an error holds 19 times in 20
}

@test "a caller's error covers the blocks that got no stack" {
	prof-record --heap "$BIN/keepers" leave
	prof --heap=live --total --format=tsv >report.tsv 2>/dev/null
	within "$(column total_count "<unsampled>" <report.tsv)" 1 1e9
	within $(($(column total_count leave <report.tsv) + $(column total_error leave <report.tsv))) 8e6 1e9
}

# covers COLUMN FUNCTION TRUTH PROF_ARGUMENT...: the estimate is within its stated error.
covers() {
	prof --format=tsv "${@:4}" >report.tsv
	local error
	error=$(column "$1_error" "$2" <report.tsv)
	within "$(column "$1_count" "$2" <report.tsv)" $(($3 - error)) $(($3 + error))
}

@test "an error covers the call paths that no sample took" {
	for _ in 1 2 3 4; do
		prof-record --heap "$BIN/keepers" rare
		covers total seldom 24 --heap=count
		covers self seldom 24 --heap=count --mine
	done
	# With nothing of the user's on a stack, the function below keeps what it has by estimate.
	within "$(prof --heap=count --mine='^seldom$' --format=tsv | column self_error strdup)" 1 1e6
}

@test "a caller that allocates apart from the others has a narrow error" {
	prof-record --heap "$BIN/keepers" leave
	covers total leaver5 500000000 --heap
	within "$(column total_error leaver5 <report.tsv)" 1 15e6
}

@test "small blocks with no stack do not go to a caller that makes large ones" {
	for _ in 1 2 3; do
		prof-record --heap "$BIN/keepers" sizes
		within "$(prof --heap=count --format=tsv | column total_count large)" 20 1000
	done
}

@test "the error of live bytes covers a few blocks of which none was tracked" {
	for _ in 1 2 3; do
		prof-record --heap "$BIN/keepers" drip
		covers self wrapper 1010000 --heap=live
	done
}

@test "live blocks with no stack keep their error, and do not go to a caller that is known exactly" {
	for _ in 1 2 3 4 5 6 7 8; do
		prof-record --heap "$BIN/keepers" apart
		prof --heap=live --format=tsv >report.tsv
		within "$(column self_error wrapper <report.tsv)" 5e4 1e7
		same "$(column total_count table <report.tsv)" 500000
	done
}

@test "a leak is named among brief blocks that come through the same wrapper" {
	for _ in 1 2 3 4 5 6; do
		prof-record --heap "$BIN/keepers" seep
		within "$(prof --heap=live --format=tsv | column total_count seeping)" 1e5 2e6
	done
}

@test "the rows of callers and of a tree have errors" {
	cp "$BIN/phases.out" mon.out
	for view in --callers=wrapper --tree; do
		near total churn 60000000 --heap $view
		within "$(column total_error churn <report.tsv)" 1 1e9
		has "$(prof --heap $view)" "+/-"
	done
}

# bats test_tags=plain-only
@test "threads that wait for the recorder, each with a tracked block, make no peak" {
	prof-record --heap "$BIN/keepers" stall
	within "$(own peak churn)" 0 1e6 # they hold 200 KB at most, but their samples stand for 20 MB
}

@test "the timeline has what was live before the recorder first looked" {
	prof-record --heap "$BIN/keepers" late
	prof --timeline --format=tsv >report.tsv
	held=$(paste <(column from_seconds <report.tsv) <(column to_seconds <report.tsv) <(column live_bytes <report.tsv) |
		awk '$3 >= 1e7 { seconds += $2 - $1 } END { print seconds + 0 }')
	within "$held" 0.2 1000
}

@test "every view, export and sum takes the heap" {
	cp "$BIN/phases.out" mon.out
	has "$(prof --heap --tree)" "  churn"
	has "$(prof --heap --callers=wrapper)" hoard
	warns "no sampled stack has such a call" prof --heap --callees=leak
	has "$(prof --heap --annotate=leak 2>&1)" "3.0 MB"
	has "$(prof --heap=count --by=line --match=leak)" allocator.c:
	same "$(prof --heap --mine='^leak$' --format=tsv | column self_count leak)" 3000000
	has "$(prof --heap=count --format=folded)" "main;phases;leak 10000"
	has "$(prof --heap --format=html)" '"measure": "bytes"'
	for type in alloc_objects alloc_space inuse_objects inuse_space; do
		prof --heap --format=pprof | gzip -d | grep -qa "$type"
	done
	within "$(prof --timeline --format=tsv | column live_bytes | sort -n | tail -n 1)" 18e6 22e6
	prof -m mon.out -m "$BIN/phases.out" --sum=twice.out
	same "$(own bytes wrapper -m twice.out)" 160000000
	has "$(prof --heap=peak -m mon.out -m "$BIN/phases.out" 2>&1)" "never held at one time"
	refuses 1 "no live bytes over time" prof --heap --timeline --process=allocator
	refuses 1 "which --mine needs" prof --heap --timeline --mine -m "$BIN/phases.out"
	refuses 1 "does not go with --time" prof --heap --time=cpu
	refuses 1 "record with prof-record --heap" prof --heap -m "$TESTS/versions/1.out"
}

@test "the gate is exact on counts, and judges the peak with its error" {
	prof-record --heap -o again.out "$BIN/allocator" phases
	sed 's/i < 10000/i < 11500/; s/held\[i\] = wrapper(1000)/held[i] = wrapper(1400)/' "$PROGRAMS/heap/allocator.c" >more.c
	cc -O2 -g -D_GNU_SOURCE -fno-builtin -pthread more.c -ldl -lm -o more
	prof-record --heap -o more.out ./more phases
	for measure in bytes count peak live; do
		run -0 prof-diff --heap=$measure "$BIN/phases.out" again.out
		run -1 prof-diff --heap=$measure "$BIN/phases.out" more.out
		has "$output" larger
	done
	prof --heap=count --format=tsv -m again.out >saved.tsv
	run -1 prof-diff --heap=count saved.tsv more.out
	has "$output" "no sampling error"
	prof --heap --format=tsv -m again.out >bytes.tsv
	run -0 prof-diff --heap bytes.tsv again.out
	refuses 2 "bytes.tsv: it was saved with another measure" prof-diff --heap=live bytes.tsv more.out
	prof --heap -m again.out >saved.txt
	refuses 2 "save with --format=tsv" prof-diff --heap saved.txt more.out
}

# edited SED_SCRIPT WAY: records an edited keepers in more.out.
edited() {
	sed "$1" "$PROGRAMS/heap/keepers.c" >more.c
	cc -O2 -g -D_GNU_SOURCE -fno-builtin -pthread more.c -o keepers
	prof-record --heap -o more.out ./keepers "$2"
}

@test "the gate names the caller behind a wrapper" {
	prof-record --heap -o base.out "$BIN/keepers" mixed
	edited 's/wrapper(100); /wrapper(n == 7 ? 4000 : 100);/' mixed
	for total in "" --total; do
		run -1 prof-diff --heap $total base.out more.out
		has "$output" keeper7
	done
	prof-record --heap -o few.out "$BIN/keepers" spread
	edited 's/wrapper(20000)/wrapper(40000)/' spread
	run -1 prof-diff --heap --format=tsv few.out more.out
	same "$(column cause wrapper <<<"$output")" spread
	# With the same code on both sides, only the way to the wrapper is known.
	BYTES=1000 prof-record --heap -o small.out "$BIN/keepers" wrapped
	BYTES=2000 prof-record --heap -o large.out "$BIN/keepers" wrapped
	run -1 prof-diff --heap --format=tsv small.out large.out
	same "$(column called_by wrapper <<<"$output")" wrapped
	run -1 prof-diff --heap --format=html small.out large.out
	has "$output" "called by wrapped"
	# If all its callers grow alike, no function further up is said to call it.
	edited 's/wrapper(100); /wrapper(4000);/' mixed
	run -1 prof-diff --heap base.out more.out
	lacks "$output" "called by"
}

@test "the gate does not blame a caller of the cause for a harmless edit, or under --total" {
	for _ in 1 2 3; do
		prof-record --heap -o base.out "$BIN/keepers" outer
		edited 's/wrapper(1);/wrapper(40);/; s/^\t\tsibling();/& last = NULL;/' outer
		run -1 prof-diff --heap base.out more.out
		has "$output" inner
		lacks "$output" outer
	done
	edited 's/^\t\tsibling();/& if (turn == 0) large();/' outer
	run -1 prof-diff --heap --total base.out more.out
	has "$output" "  large"
	lacks "$output" outer
}

@test "the gate takes no bytes at all for a figure" {
	BYTES=0 prof-record --heap -o none.out "$BIN/keepers" amount
	BYTES=5000 prof-record --heap -o some.out "$BIN/keepers" amount
	prof --heap=live --format=tsv -m none.out >none.tsv
	warns "none of the sampled blocks" prof --heap=live -m none.out
	run -0 prof-diff --heap=live none.tsv none.out
	for none in none.out none.tsv; do
		run -0 prof-diff --heap=live some.out $none
		run -1 prof-diff --heap=live $none some.out
		has "$output" "0 B -> 5.0 KB live at the end, +5.0 KB"
		has "$output" "+5.0 KB to +5.0 KB  amount"
	done
	refuses 2 "none.tsv: a run has neither time nor calls" prof-diff none.tsv some.out
	refuses 2 none.tsv prof-diff --heap some.out none.tsv
}

@test "the gate allows for the timing of threads in a peak" {
	for bytes in 1000000 1150000 2000000; do
		BYTES=$bytes prof-record --heap -o alone.$bytes "$BIN/keepers" amount
		BYTES=$bytes THREAD=1 prof-record --heap -o shared.$bytes "$BIN/keepers" amount
	done
	run -1 prof-diff --heap=peak alone.1000000 alone.1150000
	run -0 prof-diff --heap=peak shared.1000000 shared.1150000
	has "$output" "Cannot decide"
	run -1 prof-diff --heap=peak shared.1000000 shared.2000000
	run -1 prof-diff --heap shared.1000000 shared.1150000
}

@test "the timeline adds up only the processes that are running" {
	compile turns turns.c -fno-builtin
	for way in exit kill together; do
		prof-record --heap "$BIN/turns" $way
		megabytes=$([ $way = together ] && echo 90 || echo 30)
		within "$(prof --timeline --format=tsv | column live_bytes | sort -n | tail -n 1)" "${megabytes}e6" "$((megabytes + 1))e6"
	done
}

@test "a pause leaves out its allocations" {
	prof-record --heap "$BIN/allocator" paused
	made small 40000 960000
}

@test "a burst after a calm spell loses nothing" {
	prof-record --heap "$BIN/allocator" burst
	near total hoard 20000000 --heap=peak --total
	near self leak 3000000 --heap=live
}

@test "the wait for patches is no function's" {
	[ "$(uname -m)" = x86_64 ] || skip "only x86-64 code is patched"
	prof-record --heap --calls --wall perl -e 1
	same "$(prof --time=wait --format=tsv | column name | grep -c prof_await)" 0
}

@test "the figures survive SIGKILL" {
	run -137 prof-record --heap "$BIN/allocator" killed
	made small 20000 480000
	near self leak 3000000 --heap=live
}

@test "periods share out the counts, and each has all that is live at its end" {
	prof-record --heap --every=100ms "$BIN/allocator" service
	same "$(own count small -m mon.periods)" 80000
	periods=(mon.periods/*.out)
	[ ${#periods[@]} -gt 1 ]
	near self leak 12000000 --heap=live -m "${periods[-1]}"
	has "$(prof --heap=live --format=folded -m "${periods[-1]}")" "main;service;leak"
}

@test "an allocation takes little more of the stack, and raises no floating-point flag" {
	alone=$("$BIN/allocator" coroutine | head -n 1)
	[ "$(uname -m)" = x86_64 ] && most=512 || most=2048
	within "$(prof-record --heap "$BIN/allocator" coroutine | head -n 1)" 0 $((alone + most))
	same "$(prof-record --heap "$BIN/allocator" flags)" "done"
}

@test "plug-ins keep their own operator new, and are told apart at one address" {
	for name in one two; do
		COMPILER=c++ compile $name.so operators.cc -fno-builtin -std=c++17 -shared -fPIC -DMAKER=$name
	done
	COMPILER=c++ compile own.so operators.cc -fno-builtin -std=c++17 -shared -fPIC -DOWN_NEW
	prof-record --heap "$BIN/allocator" plugins "$BIN"/{one,own,two,one}.so
	[ "$(uname -m)" = x86_64 ] || skip "only on x86-64 is an operator new that is not wrapped seen through"
	made one 16 7376
	made two 8 3688
	has "$(prof --heap --format=folded)" "main;plugins;run;two "
}

@test "an allocator that cannot be seen is named, and partial figures are withheld" {
	echo 'void *__libc_malloc(unsigned long); void *malloc(unsigned long n) { return __libc_malloc(n); }' >own.c
	compile own allocator.c own.c -fno-builtin -pthread -ldl -lm
	run -0 prof-record --heap "$BIN/own" forms
	has "$output" "it has a malloc of its own"
	refuses 1 "no heap figures" prof --heap
	has "$(prof --heap 2>&1)" "it has a malloc of its own"
	refuses 2 "mon.out: the profile has no heap figures" prof-diff --heap "$BIN/phases.out" mon.out
	has "$(prof-diff --heap "$BIN/phases.out" mon.out 2>&1)" "it has a malloc of its own"
	compile static allocator.c -static -fno-builtin -pthread -ldl -lm 2>/dev/null
	run -0 prof-record --heap "$BIN/static" small
	has "$output" "it is static"
	compile sanitized allocator.c -fsanitize=address -fno-builtin -pthread -ldl -lm
	run -0 prof-record --heap "$BIN/sanitized" small
	has "$output" "a sanitizer"

	need_perf_clock
	echo '#include <sys/syscall.h>
		long syscall(long, ...); int main(int n, char **words) { return syscall(SYS_execve, words[1], words + 1, 0); }' >bare.c
	cc bare.c -o bare
	run -0 prof-record --heap sh -c '"$1" small; ./bare "$1" small' - "$BIN/allocator"
	has "$output" "lost LD_PRELOAD"
	same "$(prof --heap --format=tsv 2>/dev/null | column self_count small)" ""
	within "$(own count '<withheld>' 2>/dev/null)" 20000 30000
	run -2 prof-diff --heap "$BIN/phases.out" mon.out
}

@test "without --heap no allocation passes through the agent" {
	for agent in hooks timer patch; do
		lacks "$(nm -D "$BUILD/libprof-$agent.so")" alloc
	done
	lacks "$(prof-record sh -c 'echo "$LD_PRELOAD"' 2>/dev/null)" libprof-heap
}

@test "an older C library is counted too" {
	need_old_glibc
	compile old allocator.c -fno-builtin -pthread -ldl -lm "${OLD_GLIBC[@]}"
	prof-record --heap "$BIN/old" family
	made small 140000 3360000
}

@test "gprofng's heap records are replayed in order of time, without mmap" {
	py 'from gprofng import *
program()
x = Experiment().map("a.out", BASE, SIZE).frame(1, [ALPHA, MAIN + 5]).frame(2, [BETA, MAIN + 5])
x.heap(1, 2, 40, 128).heap(0, 2, 50, 256, 7).heap(3, 2, 51, 4096, 4096)
x.heap(0, 1, 10, 64, 100).heap(2, 1, 20, 128, 300, old=64).heap(2, 1, 30, 0, 10**9, old=128).write()'
	for figure in bytes=400 count=2 peak=300 live=0; do
		same "$(own "${figure%=*}" alpha -m test.er)" "${figure#*=}"
	done
	same "$(own bytes beta -m test.er) $(own live beta -m test.er)" "7 7"
}

@test "gprofng's heap records give the same figures" {
	need gprofng
	gprofng collect app -H on -o test.er "$BIN/operators" >/dev/null
	gprofng display text -functions test.er >theirs
	grep -q ' <Total>$' theirs
	if ! grep -q ' maker$' theirs || grep -q ' __collector_get_frame_info$' theirs; then
		skip "this gprofng cannot unwind the stack of an allocation"
	fi
	within "$(own count maker -m test.er)" 4 8 # not every gprofng traces aligned_alloc
	same "$(own live maker -m test.er)" 0
	gprofng collect app -p off -H on -o small.er "$BIN/allocator" small >/dev/null
	same "$(own bytes small -m small.er) $(own peak small -m small.er)" "480000 0"
}
