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
