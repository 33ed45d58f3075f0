#!/usr/bin/env bats
# Exact calls and true time, with each clock and with perf_event_open refused.
load lib/common
load lib/record

setup_file() {
	compile threads threads.c -p -fopenmp
	compile flow flow.c -p
	compile_plugins
	compile liblinked.so plugin.c -pg -fPIC -shared -DWORK=linked_work
	compile tree tree.c -p -L"$BIN" -Wl,--no-as-needed,-rpath,"$BIN" -llinked
}

@test "threads that call one function at once lose no calls" {
	exact "$BIN/threads" together
}

# bats test_tags=plain-only
@test "hundreds of threads shorter than a kernel tick are timed" {
	exact "$BIN/threads" brief
}

# bats test_tags=plain-only
@test "threads shorter than the sampling period are timed" {
	exact "$BIN/threads" briefer
}

# bats test_tags=plain-only
@test "an OpenMP pool alive at exit is counted" {
	OMP_WAIT_POLICY=passive exact "$BIN/threads" openmp
}

@test "threads that block every signal are sampled" {
	exact "$BIN/threads" masked
}

# bats test_tags=plain-only
@test "a handler that masks every signal is sampled" {
	exact "$BIN/threads" masked-handler
}

# bats test_tags=plain-only
@test "an instrumented handler may interrupt the hook" {
	exact "$BIN/threads" interrupted-hook
}

# bats test_tags=plain-only
@test "cancellation works, and sampling goes on after it" {
	exact "$BIN/threads" cancelled
}

# bats test_tags=plain-only
@test "a thread's destructors are counted and timed" {
	exact "$BIN/threads" key-destructor
}

# bats test_tags=plain-only
@test "C++ exceptions pass through counted frames" {
	need c++
	COMPILER=c++ compile throw throw.cc -pg
	exact "$BIN/throw"
}

# bats test_tags=plain-only
@test "longjmp leaves counted frames" {
	exact "$BIN/flow" longjmp
}

# bats test_tags=plain-only
@test "constructors and destructors are counted and timed" {
	AROUND_MAIN=1 exact "$BIN/flow" plain
}

# bats test_tags=plain-only
@test "callbacks from libc are counted" {
	exact "$BIN/flow" callbacks
}

@test "a million distinct arcs are all counted" {
	awk 'BEGIN {
		print "#include <stdio.h>"
		for (i = 0; i < 1000; i++) print "void f" i "(void) {}"
		printf "void (*const all[])(void) = {"
		for (i = 0; i < 1000; i++) printf "f" i ","
		print "}; int main(void) { for (int i = 0; i < 2000; i++) {"
		for (i = 0; i < 1000; i++) print "all[i % 1000]();"
		print "} for (int i = 0; i < 1000; i++) printf(\"truth f%d 2000 0\\n\", i); }"
	}' >arcs.c
	cc -p -o arcs arcs.c
	# This is slow, and arcs are counted alike under every clock.
	CLOCKS=$(clocks | head -n 1) exact ./arcs
	within "$(stat -c %s mon.out)" 48000000 60000000
}

@test "a count passes 2^32" {
	exact "$BIN/flow" past-32-bits
}

@test "a shared library is counted and timed" {
	exact "$BIN/tree" library
}

@test "plug-ins that take turns at one address are told apart" {
	exact "$BIN/tree" plugins
}

@test "a plug-in is named even if the program dies just after loading it" {
	STATUS=137 exact "$BIN/tree" killed-in-plugin
}

has_four_processes() {
	same "$(prof --by=process --format=tsv | column process before_fork | sort -u | wc -l)" 4
	same "$(prof --usage | grep -c 'usage of process')" 4
}

@test "fork counts nothing twice, and each process has its usage" {
	ALSO=has_four_processes exact "$BIN/tree" fork
}

@test "a fork that bypasses libc's handlers counts nothing twice" {
	exact "$BIN/tree" raw-fork
}

# bats test_tags=plain-only
@test "a program with gigabytes mapped can fork" {
	exact "$BIN/tree" big-fork
}

@test "vfork, posix_spawn and exec land in one profile, even with an empty environment" {
	exact "$BIN/tree" spawn
}

@test "a shell script and make -j land in one profile" {
	printf 'all: a b c\na b c:\n\t@%s child\n' "$BIN/tree" >Makefile
	exact sh -c "unset MAKEFLAGS; make -s -j3 && env -i $BIN/flow plain"
}

has_system_time() {
	sampled "$({ column self_seconds syscall <report.tsv && column self_seconds '<system>' <report.tsv; } | total)" 0.22 0.45
}

@test "system time goes to the function that made the call, or to <system>" {
	ALSO=has_system_time exact "$BIN/flow" in-kernel
}

@test "an ordinary user gets the perf clock, and loses no system time" {
	need setpriv
	need_root
	[ "$(cat /proc/sys/kernel/perf_event_paranoid)" = 2 ] || skip "perf_event_paranoid is not 2"
	need_perf_clock
	open_home "$BIN"/{flow,threads}
	env -C "$HOME_OF_ALL" "${AS_NOBODY[@]}" ./prof-record --clock=perf sh -c "./flow in-kernel; ./threads brief" >told
	mv "$HOME_OF_ALL/mon.out" .
	agrees told
	sampled "$(column self_seconds '<system>' <report.tsv)" 0.22 0.5
}

@test "the profile says which clock took it, how often, and what it covered" {
	recorder refused
	"${RECORDER[@]}" -F 50 "$BIN/flow" plain
	run -0 prof -s
	[[ $output =~ Clock\ +timer && $output =~ period\ \(msec\)\ +2[0-9]\. ]]
	has "$output" "CPU seconds used"
	has "$output" "Peak memory (KB)"
	refuses 125 "perf_event_open" "${RECORDER[@]}" --clock=perf true
	need_perf_clock
	prof-record "$BIN/flow" plain
	[[ $(prof -s) =~ Clock\ +perf.*period\ \(msec\)\ +1\.000 ]]
}

@test "the hook's own time is a row of its own" {
	prof-record timeout 0.5 "$BIN/flow" for-ever || true
	sampled "$(tsv | column self_seconds mcount)" 0.02 0.6
}

@test "a static program is timed by the perf clock, and the timer clock says why it cannot" {
	compile static flow.c -static
	run -0 prof-record --clock=timer "$BIN/static" plain
	has "$output" "static or set-uid"
	has "$output" "the samples cover only 0.00 s"
	has "$(prof 2>&1)" "static or set-uid"
	need_perf_clock
	prof-record "$BIN/static" plain
	took work 0.1
}

# bats test_tags=plain-only
@test "a Go program is timed by the perf clock" {
	need go
	need_perf_clock
	printf 'package main\n//go:noinline\nfunc spin() (n int) { for i := 0; i < 3e8; i++ { n += i }; return }\nfunc main() { println(spin()) }\n' >spin.go
	GOCACHE=$GO_CACHE go build spin.go
	prof-record ./spin
	same "$(prof --format=tsv --top=1 | column name)" main.spin
}

@test "an empty profile comes with the reason" {
	run -0 prof-record -F 1 true
	has "$output" "the profile is empty: the command used"
	run -0 --separate-stderr prof
	same "$output" " %Time Seconds Cumsecs  #Calls   msec/call  Name"
}

@test "Solaris's rules can read a recording, from its standard objects alone" {
	for flag in -pie -no-pie; do
		compile classic flow.c -p "$flag"
		prof-record -F 100 "$BIN/classic" longjmp >told
		agrees told --rules=classic "$BIN/classic"
	done
}

# bats test_tags=plain-only
@test "these checks of time fail if a fifth of the samples are dropped, or given to a neighbour" {
	compile plain plain.c -pthread
	local clock fault
	for clock in $(ways); do
		recorder "$clock"
		"${RECORDER[@]}" "$BIN/plain" >told
		agrees told
		# The spoilt profile is held to the spread of an undisturbed run.
		sed -i 's/ [0-9]*$//' told
		for fault in dropped misplaced; do
			python3 "$TESTS/lib/spoil.py" mon.out $fault
			run compare_with told -m $fault
			[ "$status" = 3 ] || { same "$status" 0 && missed_by_chance "$fault samples passed"; }
		done
	done
}
