#!/usr/bin/env bats
# perf.data: made by the installed perf, with perf report as the answer, and made by hand.
load lib/common
load lib/record

setup_file() {
	compile calltree calltree.c -pthread
	compile framed calltree.c -pthread -O0 -fno-omit-frame-pointer
}

need_perf() {
	need perf
	need_perf_clock
	export HOME=$PWD
}

# as_perf_says [PROF_ARGUMENT...]: leaf, and the whole, weigh exactly what perf report says.
as_perf_says() {
	local event=${EVENT:-1} measure=self_seconds scale=1e9
	perf report -i - --stdio --no-children -g none -F period,sym <perf.data >theirs 2>/dev/null ||
		perf report -i perf.data --stdio --no-children -g none -F period,sym >theirs
	prof -m perf.data --format=tsv "$@" >ours
	if [ -n "$(column self_count <ours)" ]; then measure=self_count scale=1; fi
	same "$(column $measure <ours | awk -v s=$scale '{ sum += $1 } END { printf "%.0f", sum * s }')" \
		"$(awk -v e="$event" '/Event count/ && ++n == e { print $NF }' theirs)"
	same "$(column $measure "${NAME:-leaf}" <ours | awk -v s=$scale '{ printf "%.0f", $1 * s }')" \
		"$(awk -v e="$event" -v name="${NAME:-leaf}" '/Event count/ { n++ } n == e && $NF == name { print $1 }' theirs)"
}

@test "any sample layout gives perf report's weights" {
	need_perf
	local options
	for options in "" "-c 500000" "-d -T --sample-cpu -R" "--no-timestamp" "-g --user-regs=ip -I" "--buildid-mmap" -z; do
		echo "perf record $options"
		read -ra options <<<"$options"
		perf record -q -o perf.data -e cpu-clock "${options[@]}" "$BIN/calltree" >told
		as_perf_says
	done
}

@test "pipe mode is read from a file or a pipe, compressed or not" {
	need_perf
	perf record -q -e task-clock -z -o - sh -c "'$BIN/calltree' >told" | cat >perf.data
	as_perf_says
	perf record -q -e cpu-clock -o - sh -c "'$BIN/calltree' >told" | tee perf.data | prof -m - --format=tsv >piped
	as_perf_says
	cmp piped ours
}

@test "--event chooses among several, and a count is not called seconds" {
	need_perf
	perf record -q -o perf.data -e cpu-clock,page-faults/period=1/ "$BIN/calltree" >told
	warns "--event=NAME chooses another: page-faults" as_perf_says
	EVENT=2 NAME=_dl_relocate_object as_perf_says --event=page-faults
	lacks "$(prof -m perf.data --event=page-faults)" Seconds
	refuses 1 "no event named cycles; it has cpu-clock" prof -m perf.data --event=cycles
}

@test "a group's members are weighed by their leader's samples" {
	need_perf
	perf record -q -o perf.data -e '{cpu-clock,task-clock}:S' "$BIN/calltree" >told || skip "perf cannot sample a group here"
	took leaf 0.6 -m perf.data --event=task-clock
}

@test "frame-pointer chains and copied stacks both give inclusive times" {
	need_perf
	perf record -q -o perf.data -e cpu-clock -F 1000 -g "$BIN/framed" >told
	grep -E 'heavy|light|recursive' told >direct
	COMPARE=total_seconds agrees direct -m perf.data
	perf record -q -o perf.data -e cpu-clock -F 1000 --call-graph dwarf "$BIN/calltree" >told
	COMPARE=total_seconds agrees told -m perf.data
	as_perf_says
}

@test "kernel samples are named as perf names them" {
	need_perf
	perf record -q -o perf.data -e cpu-clock dd if=/dev/urandom of=/dev/null bs=64k count=1000 2>/dev/null
	NAME=$(perf report -i perf.data --stdio -F period,sym | awk '$2 == "[k]" && $3 !~ /^0x/ { print $3; exit }')
	[ -n "$NAME" ] || skip "the kernel is hidden here"
	as_perf_says
}

@test "a rebuilt program is never used, but perf's copy of the old one is" {
	need_perf
	cp "$BIN/calltree" program
	perf record -q -o perf.data -e cpu-clock ./program >told
	rm program
	cp "$BIN/framed" program
	same "$(rows name -m perf.data --top=1)" leaf
	rm -r .debug
	same "$(warns "build id differs" rows name -m perf.data --top=1)" "<program>"
}

@test "node's dump is found through its mapping" {
	need_perf
	need node
	echo 'function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2) } fib(37)' >app.js
	perf record -q -o perf.data -N -e cpu-clock -k mono node --perf-prof app.js
	has "$(rows name -m perf.data --top=1)" "fib $PWD/app.js"
}

@test "mmap, fork and exec apply in order of time, in every layout and byte order" {
	py <<-'EOF'
		from perfdata import *
		program(); library("l.so", "later")
		base = IP | TID | TIME
		for order, layout, pipe, step in (("<", base, False, 0), (">", base | PERIOD | CPU | ID | ADDR, False, 0),
		                                  ("<", base | IDENTIFIER | STREAM_ID | RAW | CALLCHAIN, True, 0),
		                                  (">", base, True, 0), ("<", base, False, 37)):
		    d = PerfData(order, layout).sample(ALPHA, 20).sample(ALPHA, 40, pid=8).sample(MAIN, 60, pid=8).round()
		    d.comm("first").mmap("a.out", BASE, SIZE, time=10).fork(8, 7, 30)
		    d.comm("second", 8, 50, execs=True).mmap("l.so", BASE, SIZE, pid=8, time=55).round().sample(BETA, 70)
		    (d.compress(step) if step else d).write(pipe=pipe)
		    same(sorted((r["name"], r["process_name"], r["self_seconds"]) for r in rows("-m", "perf.data", "--by=process")),
		         [("alpha", "first", "0.001"), ("alpha", "second", "0.001"), ("beta", "first", "0.001"), ("later", "second", "0.001")])
	EOF
}

@test "a moved kernel is named from --kernel, and otherwise shown unnamed" {
	py 'from perfdata import *
elf.write("vmlinux", [("_text", MAIN, 0, elf.GLOBAL, elf.NOTYPE), ("schedule", ALPHA, 256)]); at = 0xFFFFFFFF90000000
PerfData().mmap("[kernel.kallsyms]_text", at, 0x1000, at, misc=KERNEL).sample(at + 0x108, 5, misc=KERNEL).write()'
	same "$(rows name -m perf.data --kernel=vmlinux)" schedule
	same "$(warns "--kernel=FILE" rows name -m perf.data)" "<kernel.kallsyms>"
}

@test "lost records are counted, and a file cut short gives what is whole" {
	py 'program(); PerfData().mmap("a.out", BASE, SIZE).lost(12, 2).sample(ALPHA, 3).sample(BETA, 4).write()'
	has "$(warns "12 records were lost" prof -s -m perf.data)" "Lost samples                  12"
	truncate -s -30 perf.data
	same "$(warns "cut short" rows name -m perf.data)" alpha
}

@test "damage and unsupported features are named" {
	py 'PerfData().raw(71).write("trace")
PerfData().raw(9, bytes(8)).write("short")
PerfData().raw(81, b"not zstd").write("zstd")
d = PerfData(); d.records.append(bytes(8)); d.write("zero")
d = PerfData().round(); d.features[19] = b""; d.write("stat")
os.mkdir("split"); PerfData().round().write("split/data"); open("split/data.0", "w")'
	refuses 2 "hardware traces are not supported" prof -m trace
	refuses 2 "is too short" prof -m short
	refuses 2 "damaged compressed data" prof -m zstd
	refuses 2 "impossible size 0" prof -m zero
	refuses 2 "perf stat" prof -m stat
	refuses 2 "--threads are not supported" prof -m split
}

@test "the events of a hybrid machine's kinds of core are added up" {
	py 'from perfdata import *
program()
d = PerfData(layout=IDENTIFIER | IP | TID | TIME | PERIOD, events=((0, 8 << 32), (0, 4 << 32), (0, 4 << 32 | 1))).mmap("a.out", BASE, SIZE)
d.features[12] = d.pack("II", 3, 0) + b"".join(d.pack("II24s", 0, 24, name) for name in (b"cpu_atom/cycles/P", b"cpu_core/cycles/P", b"cpu_core/instructions/"))
d.sample(ALPHA, 5, event=2, period=70).sample(ALPHA, 6, event=1, period=2).sample(BETA, 7, event=3).write()'
	same "$(warns "another: cpu_core/instructions/" rows name,self_count,unit -m perf.data)" "alpha=72=cycles:P"
	same "$(rows self_count -m perf.data --event=cycles)" 72
	same "$(rows self_count -m perf.data --event=cpu_atom/cycles/)" 2
	same "$(rows name -m perf.data --event=instructions)" beta
}

@test "an inherited group's counts are each thread's own" {
	py 'from perfdata import *
program()
for name, inherit, counts in ("inherited", True, (100, 1, 101, 2)), ("one-cpu", False, (100, 101, 102, 103)):
    d = PerfData(layout=IP | TID | TIME | READ, events=(FAULTS,), inherit=inherit).mmap("a.out", BASE, SIZE).fork(8, 7, 2)
    for i, count in enumerate(counts):
        d.sample((ALPHA, BETA)[i % 2], 3 + i, pid=7 + i % 2, count=count)
    d.write(name)'
	same "$(rows name,self_count -m inherited)" "alpha=101 beta=2"
	same "$(rows name,self_count -m one-cpu)" "alpha=101 beta=2"
}

@test "the default event is the first that has samples, and in a sum the same for all" {
	py 'from perfdata import *
program()
def data():
    return PerfData(layout=IDENTIFIER | IP | TID | TIME | PERIOD, events=(FAULTS, CLOCK)).mmap("a.out", BASE, SIZE)
data().sample(ALPHA, 2, event=2).write()
data().sample(ALPHA, 2, event=2).write("piped", pipe=True)
data().sample(ALPHA, 2, event=2).sample(BETA, 3, period=4).write("both")'
	same "$(warns "page-faults has no samples; showing cpu-clock" rows name -m perf.data)" alpha
	same "$(rows name -m piped)" alpha
	same "$(rows name -m both)" beta
	same "$(rows name,self_count -m both -m perf.data)" beta=4
}

@test "a file with no recorded build id that has changed since is not used for names" {
	py 'program(); PerfData().mmap(os.path.abspath("a.out"), BASE, SIZE).sample(ALPHA, 2).write()'
	touch -d '1 hour ago' perf.data
	same "$(warns "its functions are not named" rows name -m perf.data)" "<a.out>"
	same "$(rows name -m perf.data --sysroot=/)" alpha
}

@test "self time is the ip's, whether the chain lacks it or comes in a later record" {
	py 'from perfdata import *
program()
d = PerfData(layout=IP | TID | TIME | CALLCHAIN).mmap("a.out", BASE, SIZE)
d.sample(2**64 - 2**20, 2, chain=[IN_USER, BETA, MAIN + 9], misc=KERNEL)
d.sample(ALPHA, 3, chain=[2**64 - 640, 77]).sample(HIDDEN, 4, chain=[2**64 - 640, 78])
d.record(22, d.pack("4Q", 77, 2, ALPHA, MAIN + 9), 7, 5).write()'
	same "$(prof -m perf.data --format=folded | sed 's/<[^ ]*>/KERNEL/' | cut -d ' ' -f 1 | sort | xargs)" "hidden main;alpha main;beta;KERNEL"
}

@test "the source lines of perf inject's objects are found" {
	need_perf
	cat >jit.c <<-'EOF'
		#include <fcntl.h>
		#include <sys/mman.h>
		#include "truth.h"
		APART static void spin(long n) { while (n-- > 0) __asm__ volatile(""); }
		int main(void) {
			char *code = mmap((void *)0x70000000, 64, 7, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0), text[400];
			memcpy(code, spin, 64);
			sprintf(text, "python3 dump.py %d", getpid());
			REQUIRE(system(text) == 0);
			sprintf(text, "jit-%d.dump", getpid());
			mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(text, O_RDONLY), 0);
			((void (*)(long))code)(400000000);
		}
	EOF
	cat >dump.py <<-'EOF'
		from fixture import *
		import time
		pid, at, now = int(sys.argv[1]), 0x70000000, time.monotonic_ns()
		Dump(pid=pid).lines(at, [(at, 11, b"/made.js"), (at + 1, 12, b"/made.js")], now).record(
		    0, now, struct.pack("<IIQQQQ", pid, pid, at, at, 64, 1) + b"made\0" + bytes(64)).write(f"jit-{pid}.dump")
	EOF
	cc -O2 -D_GNU_SOURCE -I"$PROGRAMS" -o jit jit.c
	perf record -q -k mono -e cpu-clock:u -o raw.data ./jit
	perf inject -j -i raw.data -o perf.data
	same "$(rows name,file,line -m perf.data --by=line --module=jitted --top=1)" "made=/made.js=12"
}

@test "the first version of the format is refused by name" {
	printf 'PERFFILE%0200d' 0 >perf.data
	refuses 2 "version 1 of perf.data" prof -m perf.data
}

@test "an event shows nothing that only another event has hit" {
	py 'from perfdata import *
program()
for name in "both", "alone":
    d = PerfData(layout=IDENTIFIER | IP | TID | TIME | PERIOD | CALLCHAIN, events=(CLOCK, FAULTS)).mmap("a.out", BASE, SIZE)
    d.mmap("gone.so", BASE + SIZE, SIZE).sample(BETA, 2, event=2, chain=[IN_USER, BETA, MAIN + 9])
    if name == "both":
        d.sample(ALPHA, 3, chain=[IN_USER, ALPHA, MAIN + 9]).sample(BASE + SIZE, 4, chain=[])
    d.sample(HIDDEN, 5, event=2, chain=[IN_USER, HIDDEN]).write(name)'
	local output
	for output in -sz --format=callgrind --format=json --format=pprof --timeline --sum=/dev/stdout; do
		cmp <(prof -m both --event=page-faults $output 2>&1) <(prof -m alone --event=page-faults $output 2>&1)
	done
	warns "gone.so" prof -m both
}

@test "inputs with unlike lists of events add up, in time as well" {
	py 'from perfdata import *
program()
layout = IDENTIFIER | IP | TID | TIME | PERIOD
PerfData(layout=layout).mmap("a.out", BASE, SIZE).sample(ALPHA, 2).sample(BETA, 3 * 10**9).write("one")
d = PerfData(layout=layout, events=(FAULTS, CLOCK)).mmap("a.out", BASE, SIZE)
d.sample(ALPHA, 2, event=2).sample(MAIN, 3).sample(HIDDEN, 9 * 10**9, event=2).write("two")'
	prof -m one --sum=mon.out
	local one
	for one in one mon.out; do
		same "$(prof -m $one -m two --event=cpu-clock --format=tsv | column samples | total)" 4
		same "$(rows name,samples -m $one -m two --event=cpu-clock -n --from=1s)" "beta=1 hidden=1"
	done
	refuses 1 "one: no event named page-faults" prof -m one -m two --event=page-faults
	refuses 2 "two: counts 1/1 page-faults" prof -m mon.out -m two --event=page-faults
}

@test "repeated samples add up exactly, across processes, remappings and weights" {
	py 'from perfdata import *
program(); library("l.so", "later")
d = PerfData(events=(FAULTS,)).mmap("a.out", BASE, SIZE).mmap("a.out", BASE + 2**24, SIZE, pid=8)
for i in range(70000):
    d.sample(ALPHA + i % 2 * 2**24, 2 + i, pid=7 + i % 2, period=1)
d.sample(ALPHA, 70002, period=2**62).sample(ALPHA, 70003, period=2**62)
d.mmap("l.so", BASE, SIZE, time=70004).sample(MAIN, 70005, period=3).sample(MAIN + 2**24, 70006, pid=8, period=5).write()'
	same "$(rows name,samples,self_count -m perf.data | cut -d ' ' -f 2-)" "main=1=5 later=1=3"
	same "$(rows name,samples -m perf.data --top=1)" "alpha=70002"
	same "$(rows process,samples -m perf.data --by=process --match=alpha)" "7=35002 8=35000"
}

@test "dwarf stacks pass through hand-written code with no unwind rules" {
	need_perf
	[ "$(uname -m)" = x86_64 ] || skip "the frames are x86-64's"
	compile frames frames.c -fomit-frame-pointer
	perf record -q -o perf.data -e cpu-clock -F 1000 --call-graph dwarf "$BIN/frames" by-hand
	prof -m perf.data --format=folded | grep -q ';main;.*hand_written;by_hand '
}
