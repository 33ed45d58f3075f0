#!/usr/bin/env bats
# The hooks with each compiler and machine, and libprof without prof-record.
load lib/common
load lib/record

setup_file() {
	compile linked flow.c -p -L"$BUILD" -Wl,-rpath,"$BUILD" -lprof
	compile habits habits.c -p -L"$BUILD" -Wl,-rpath,"$BUILD" -lprof
}

need_x86_64() {
	[ "$(uname -m)" = x86_64 ] || skip "not x86-64"
}

# build_arguments FLAG...
build_arguments() {
	compile libcallees.so arguments.c -DCALLEES -fPIC -shared "$@"
	compile arguments arguments.c "$@" -L"$BIN" -Wl,-rpath,"$BIN" -lcallees
}

# bats test_tags=plain-only
@test "arguments survive mcount, with gcc and clang" {
	need gcc clang
	for COMPILER in gcc clang; do
		build_arguments -pg
		exact "$BIN/arguments"
	done
}

# bats test_tags=plain-only
@test "arguments survive __fentry__, with gcc and clang" {
	need gcc clang
	need_x86_64
	for COMPILER in gcc clang; do
		build_arguments -pg -mfentry
		exact "$BIN/arguments"
	done
}

# bats test_tags=plain-only
@test "AVX arguments survive the hook" {
	grep -qw avx2 /proc/cpuinfo || skip "no AVX2"
	build_arguments -pg -mavx2 -DWIDTH=32
	exact "$BIN/arguments"
}

# bats test_tags=plain-only
@test "AVX-512 arguments survive the hook" {
	grep -qw avx512f /proc/cpuinfo || skip "no AVX-512"
	build_arguments -pg -mavx512f -DWIDTH=64
	exact "$BIN/arguments"
}

# bats test_tags=plain-only
@test "arguments survive the hook on a CPU without XSAVE" {
	need qemu-x86_64
	need_x86_64
	build_arguments -pg -L"$BUILD" -Wl,-rpath,"$BUILD" -lprof
	qemu-x86_64 -cpu core2duo "$BIN/arguments" >told
	agrees told
}

# bats test_tags=plain-only
@test "every general register survives both paths of both hooks" {
	need_x86_64
	compile registers registers-x86_64.S
	prof-record "$BIN/registers"
	same "$(prof --format=tsv | column calls main)" 4
}

# bats test_tags=plain-only
@test "-finstrument-functions counts calls" {
	compile instrumented threads.c -finstrument-functions -fopenmp
	exact "$BIN/instrumented" together
	has " $(column name <report.tsv | xargs) " " __cyg_profile_func_enter "
	exact "$BIN/instrumented" interrupted-hook
}

@test "gfortran's calls are counted, and -C names its modules" {
	need gfortran
	gfortran -pg -o sums "$PROGRAMS/calls/sums.f90"
	exact ./sums
	same "$(prof -C --format=tsv | column calls numbers::add)" 1234
}

@test "an instrumented ifunc resolver, which runs before relocation, does no harm" {
	cat >ifunc.c <<-'END'
		static int chosen(void) { return 0; }
		static int (*choose(void))(void) { return chosen; }
		int picked(void) __attribute__((ifunc("choose")));
		int main(void) { return picked(); }
	END
	cc -pg -o ifunc ifunc.c
	prof-record ./ifunc
	same "$(prof --format=tsv | column calls chosen)" 1
}

# bats test_tags=plain-only
@test "the aarch64 hook counts exactly and keeps arguments, with gcc and clang" {
	need aarch64-linux-gnu-gcc qemu-aarch64 clang
	MAKEFLAGS='' make -s -j2 -C "$ROOT" B="$BIN/arm" CC=aarch64-linux-gnu-gcc CFLAGS=-O2 lib
	printf '#!/bin/sh\nexec clang --target=aarch64-linux-gnu "$@"\n' >arm-clang
	chmod +x arm-clang
	local link=(-pg -L"$BIN/arm" "-Wl,-rpath,$BIN/arm" -lprof)
	export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
	export COMPILER
	for COMPILER in aarch64-linux-gnu-gcc ./arm-clang; do
		build_arguments "${link[@]}"
		qemu-aarch64 "$BIN/arguments" >told
		agrees told
		same "$(prof --callers=integers --format=tsv | column name)" main
		compile threads threads.c -pthread "${link[@]}"
		for scenario in together interrupted-hook; do
			qemu-aarch64 "$BIN/threads" "$scenario" | sed 's/[0-9.]*$/0/' >told
			agrees told
		done
	done
}

@test "-lprof writes mon.out with no launcher, destructors included" {
	AROUND_MAIN=1 "$BIN/linked" longjmp >told
	agrees told
	same "$(echo ./*.out)" ./mon.out
}

# bats test_tags=plain-only
@test "libprof.a profiles a static program, alone or under prof-record" {
	compile static threads.c -p -static -fopenmp -L"$BUILD" -lprof 2>/dev/null
	"$BIN/static" together >told
	agrees told
	exact "$BIN/static" cancelled
	compile static flow.c -p -static -L"$BUILD" -lprof
	AROUND_MAIN=1 "$BIN/static" plain >told
	agrees told
}

@test "-lprof only counts calls where the timer's signal can interrupt one" {
	AROUND_MAIN=1 warns "no function is timed" setarch --uname-2.6 "$BIN/linked" longjmp >told
	agrees <(awk '{ $4 = 0; print }' told)
	same "$(column samples <report.tsv | total)" 0
	[[ $(prof -s) =~ Clock\ +none ]]
	same "$(warns "no function is timed" rows self_seconds --top=1)" ""
}

@test "a program linked with -lprof is counted once under prof-record" {
	exact "$BIN/linked" callbacks
}

@test "PROFDIR gets a file for each process, and prof adds up the directory" {
	compile_plugins
	compile liblinked.so plugin.c -pg -fPIC -shared -DWORK=linked_work
	compile tree tree.c -p -L"$BIN" -L"$BUILD" -Wl,--no-as-needed,-rpath,"$BIN:$BUILD" -lprof -llinked
	mkdir runs
	PROFDIR=runs "$BIN/tree" plugins >told
	[[ $(echo runs/*) =~ ^runs/[0-9]+\.tree$ ]]
	PROFDIR=runs "$BIN/linked" callbacks >>told
	PROFDIR=runs "$BIN/linked" longjmp >>told
	same "$(find runs -type f | wc -l)" 3
	agrees told -m runs
	prof -m runs --sum=all.out
	agrees told -m all.out
}

@test "a forked child writes only what it did itself" {
	cat >forks.c <<-'END'
		#include <sys/wait.h>
		#include <unistd.h>
		void step(void) {}
		int main(void) { step(); if (fork() == 0) step(); wait(0); step(); }
	END
	cc -p -o forks forks.c -L"$BUILD" -Wl,-rpath,"$BUILD" -lprof
	mkdir runs
	PROFDIR=runs ./forks
	same "$(for run in runs/*; do prof -m "$run" --format=tsv | column calls step; done | xargs)" "2 2"
}

@test "an empty PROFDIR turns profiling off, and a missing one is reported" {
	PROFDIR='' "$BIN/linked" callbacks
	same "$(ls)" ""
	run -0 env PROFDIR=absent "$BIN/linked" callbacks
	has "$output" "libprof: absent/"
}

@test "a set-uid program ignores PROFDIR" {
	[ "$(id -u)" = 0 ] || skip "only root can make a set-uid program for another user"
	compile setuid flow.c -p -static -L"$BUILD" -lprof
	chown 65534 "$BIN/setuid" && chmod u+s "$BIN/setuid"
	mkdir -m 777 open open/runs && cd open
	findmnt -no OPTIONS -T "$BIN" | grep -qv nosuid || skip "mounted nosuid"
	PROFDIR=runs "$BIN/setuid" callbacks
	same "$(stat -c %u mon.out) $(ls runs)" "65534 "
}

omits_unwatched() {
	same "$(column name unwatched <report.tsv)" ""
	lacks "$(prof 2>&1)" warning
}

@test "moncontrol stops and starts both time and calls" {
	ALSO=omits_unwatched exact "$BIN/habits" pause
	"$BIN/habits" pause >told
	agrees told
	omits_unwatched
}

@test "monitor(0) writes the profile there and then" {
	"$BIN/habits" stop >told
	agrees told
	omits_unwatched
}

@test "MARK makes a row with its own count" {
	"$BIN/habits" marks >told
	agrees told
	same "$(column calls marks <report.tsv)" 1
	exact "$BIN/habits" marks
}

# bats test_tags=plain-only
@test "libprof.so has a soname, needs only libc, and exports only its entry points" {
	same "$(readelf -d "$BUILD/libprof.so" | grep -oE '(soname|library): \[.*' | grep -v ld-linux | xargs)" \
		"library: [libc.so.6] soname: [libprof.so.1]"
	same "$(nm -D --defined-only "$BUILD/libprof.so" | awk '$3 != "__fentry__" { print $3 }' | LC_ALL=C sort | xargs)" \
		"_Exit __cyg_profile_func_enter __cyg_profile_func_exit __monstartup _exit _mcleanup _mcount dlclose execl execle execlp execv execve execvp execvpe fexecve mcount moncontrol monitor monstartup posix_spawn posix_spawnp pthread_cancel pthread_create sigaction sigaltstack thrd_create"
}
