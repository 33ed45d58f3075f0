#!/usr/bin/env bats
# What enters a process: nothing that it could notice, whatever it was built with.
load lib/common
load lib/record

setup_file() {
	compile inert inert.c
	compile hooked plain.c -p -pthread
}

# by_perf COMMAND...: the perf clock's profile of it tells the truth.
by_perf() {
	need_perf_clock
	prof-record --clock=perf "$@" >told
	agrees told
}

# bats test_tags=plain-only
@test "the preloaded objects need no library, and define no name but libc's" {
	local object libc
	libc=$(nm -D --defined-only "$(cc -print-file-name=libc.so.6)" "$(cc -print-file-name=libpthread.so.0)" | sed 's/@.*/@/')
	for object in "$BUILD"/libprof-{hooks,timer}.so; do
		lacks "$(readelf -d "$object")" NEEDED
		same "$(nm -D --undefined-only "$object" | grep -v ' w ')" ""
		for name in $(nm -D --defined-only "$object" | awk '$2 == "T" { sub(/@.*/, ""); print $3 }'); do
			has "$libc" " $name@"
		done
	done
}

@test "a program's own monitor and mcount stay its own" {
	echo 'int monitor(void) { return 40; } int mcount(void) { return 2; }' >own.c
	echo 'int monitor(void), mcount(void); int main(void) { return monitor() + mcount(); }' >main.c
	cc -shared -fPIC -o libown.so own.c
	cc -o main main.c -L. -Wl,-rpath,"$PWD" -lown
	for clock in $(ways); do
		recorder "$clock"
		run -42 "${RECORDER[@]}" ./main
	done
}

@test "a program with a seccomp allow-list forks and exits" {
	by_perf "$BIN/inert" sandboxed
}

@test "a program can lock all its memory" {
	by_perf --stacks "$BIN/inert" locked
}

@test "a musl program runs, and the timer clock says why it cannot sample it" {
	need musl-gcc
	COMPILER=musl-gcc compile musl plain.c
	run -0 prof-record --clock=timer "$BIN/musl"
	has "$output" "truth work"
	has "$output" "another C library"
	by_perf "$BIN/musl"
}

@test "a program with glibc 2.28 is counted and timed" {
	need_old_glibc
	compile old plain.c -pg -pthread "${OLD_GLIBC[@]}"
	HOOKED=1 exact "$BIN/old"
}

# bats test_tags=plain-only
@test "libprof builds and runs with glibc 2.28" {
	need_old_glibc
	MAKEFLAGS='' make -s -j2 -C "$ROOT" B="$BIN/old-lib" CFLAGS="-O2 ${OLD_GLIBC[*]}" lib
	compile liblinked.so plugin.c -pg -fPIC -shared -DWORK=linked_work "${OLD_GLIBC[@]}"
	compile alpha.so plugin.c -pg -fPIC -shared -DWORK=alpha_work "${OLD_GLIBC[@]}"
	compile beta.so plugin.c -pg -fPIC -shared -DWORK=beta_work "${OLD_GLIBC[@]}"
	compile old-tree tree.c -pg "${OLD_GLIBC[@]}" -L"$BIN" -L"$BIN/old-lib" \
		-Wl,--no-as-needed,-rpath,"$BIN:$BIN/old-lib" -lprof -llinked -ldl -pthread
	"$BIN/old-tree" plugins >told
	agrees told
	exact "$BIN/old-tree" plugins
}

# sanitized COMPILER SANITIZER
sanitized() {
	need "$1" setarch
	ulimit -c 0
	COMPILER=$1 compile sanitized plain.c -pthread -fsanitize="$2"
	# Older sanitizers do not start under a new kernel's wider randomisation.
	setarch -R timeout 20 "$BIN/sanitized" >/dev/null || skip "it does not run here alone"
	exact setarch -R timeout 20 "$BIN/sanitized"
}

# bats test_tags=plain-only
@test "clang's ThreadSanitizer runs, and is sampled" {
	sanitized clang thread
}

# bats test_tags=plain-only
@test "clang's MemorySanitizer runs, and is sampled" {
	sanitized clang memory
}

# bats test_tags=plain-only
@test "clang's UndefinedBehaviorSanitizer runs, and is sampled" {
	sanitized clang undefined
}

# bats test_tags=plain-only
@test "gcc's ThreadSanitizer runs, and is sampled" {
	sanitized gcc thread
}

# bats test_tags=plain-only
@test "gcc's LeakSanitizer runs, and is sampled" {
	sanitized gcc leak
}

# build_host CALL: a program that finds alpha.so by its RUNPATH, and opens it so.
build_host() {
	compile_plugins
	cat >host.c <<-END
		#include <dlfcn.h>
		int main(void) { ((void (*)(long, int))dlsym($1, "plugin_run"))(100000000, 5); }
	END
	cc -D_GNU_SOURCE -pg -o host host.c -Wl,--enable-new-dtags,-rpath,"$BIN"
}

@test "a library that is linked higher than it is loaded, as gVisor's vDSO is, does no harm" {
	echo 'int high(void) { return 7; }' | cc -shared -fPIC -Wl,-Ttext-segment=0xffffffffff700000 -o high.so -x c -
	echo 'int high(void); int main(void) { return high(); }' | cc -x c - -x none ./high.so
	run -7 ./a.out
	run -7 prof-record --heap --clock=timer ./a.out
}

@test "dlopen still searches its caller's RUNPATH" {
	build_host 'dlopen("alpha.so", RTLD_NOW)'
	exact ./host
}

@test "a plug-in whose hooks are out of reach is named" {
	for call in 'dlopen("alpha.so", RTLD_NOW | RTLD_DEEPBIND)' 'dlmopen(LM_ID_NEWLM, "alpha.so", RTLD_NOW)'; do
		build_host "$call"
		for clock in $(ways); do
			recorder "$clock"
			warns "alpha.so: it has call hooks, but no call was counted" "${RECORDER[@]}" ./host
		done
	done
}

# bats test_tags=plain-only
@test "execl and execlp are followed after clearenv" {
	for form in execl execlp; do
		cat >cleared.c <<-END
			#include <stdlib.h>
			#include <unistd.h>
			int main(void) { clearenv(); setenv("HOOKED", "1", 1); $form("$BIN/hooked", "hooked", NULL); }
		END
		cc -o cleared cleared.c
		exact ./cleared
	done
}

@test "a program that changes user and then execs is counted and timed" {
	need_root
	open_home "$BIN/hooked"
	for clock in $(ways); do
		recorder "$clock"
		HOOKED=1 PATH=$HOME_OF_ALL:$PATH "${RECORDER[@]}" "${AS_NOBODY[@]}" hooked >told
		agrees told
	done
}

@test "the memory for counters is reused when a process ends" {
	echo 'int main(void) { return 0; }' >brief.c
	cc -pg -o brief brief.c
	# The second segment of the pool is 1 MB and the third 4 MB; the processes need 16 MB in all.
	compile be-seen be-seen.c
	# shellcheck disable=SC2016
	PATH=$BIN:$PATH prof-record sh -c 'for i in $(seq 1200); do ./brief; [ $((i % 100)) != 0 ] || be-seen $PPID; done
		awk -v p=$PPID "\$5 == p { sum += \$15 } END { print sum }" /proc/sysvipc/shm' >used
	same "$(prof --format=tsv --module=/brief | column calls main)" 1200
	within "$(cat used)" 1 4000000
}
