#!/usr/bin/env bats
# The corpus's samples of other profilers' data: every expected file but opjitconv's.
load lib/common

check_corpus() {
	need_corpus "$1"
	python3 "$TESTS/lib/corpus.py" "$1" "$CORPUS/$1"
}

@test "the gmon.out corpus gives gprof's times, and all the calls" {
	check_corpus gmon-out
}

@test "the gprofng corpus gives gprofng's times, threads and usage" {
	check_corpus gprofng
}

@test "the trace corpus gives exact instructions, cycles, calls, accesses and methods" {
	check_corpus qemu-trace
}

@test "every entry of the JIT corpus names its addresses, for as long as it lives" {
	check_corpus jit
}
