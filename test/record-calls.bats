#!/usr/bin/env bats
# prof-record --calls: exact counts with no rebuild, and no harm done.
load lib/common
load lib/record

setup_file() {
	[ "$(uname -m)" = x86_64 ] || return 0
	COMPILER=c++ compile patched patched.cc -fnon-call-exceptions -pthread
	compile flow flow.c
	compile threads threads.c -pthread
	compile plain plain.c -pthread
	compile calltree calltree.c -fomit-frame-pointer -pthread
}

setup() {
	[ "$(uname -m)" = x86_64 ] || skip "only x86-64 code is patched"
	cd "$BATS_TEST_TMPDIR" || return
}

# counted COMMAND...: exact, with counts under one clock and arcs under the other.
counted() {
	local got way
	for way in "--calls --clock=auto" "--calls=arcs --clock=timer"; do
		read -ra way <<<"$way"
		got=0
		prof-record "${way[@]}" "$@" >told 3>&- || got=$?
		same "$got" "${STATUS:-0}"
		agrees told
	done
}

@test "a program with no hooks gets exact counts, the C library's too, under every clock" {
	HOOKED=1 exact --calls "$BIN/plain"
	same "$(rows calls --match='^pthread_join$')" 1
}

# bats test_tags=plain-only
@test "generated prologues run the same patched, and are counted exactly or left blank" {
	python3 "$TESTS/lib/prologues.py"
}

# bats test_tags=plain-only
@test "longjmp, callbacks from libc and many threads are counted exactly" {
	counted "$BIN/flow" longjmp
	counted "$BIN/flow" callbacks
	counted "$BIN/threads" brief
}

# bats test_tags=plain-only
@test "threads that call one function at once lose no calls, and exceptions pass through counted functions" {
	counted "$BIN/threads" together
	COMPILER=c++ compile throw throw.cc
	counted "$BIN/throw"
}

@test "backtrace from a signal handler passes through the stubs" {
	counted "$BIN/patched" traces
}

@test "a fault in a displaced instruction can be thrown as an exception" {
	counted "$BIN/patched" fault
}

@test "children race their parent, however they were forked, and so do libc's own threads" {
	counted "$BIN/patched" forks
	counted "$BIN/patched" libc-threads
	prof-record --calls "$BIN/patched" forks
	same "$(rows calls --by=process --match='^tiny$' | tr ' ' '\n' | sort | xargs)" "3000000 3000000 3000000 9000000"
}

@test "counts survive SIGKILL" {
	STATUS=137 counted "$BIN/patched" killed
}

@test "plug-ins are counted from their constructors on, each time, also when they share an address" {
	local name option
	for name in one two; do
		echo "__attribute__((noipa)) int $name(int x) { return x * 3; } int (*keep)(int) = $name;
			__attribute__((constructor)) static void early(void) { keep(1); }
			int run(int n) { while (n--) keep(n); return 0; }" | cc -O2 -shared -fPIC -o $name.so -x c -
	done
	cc -O2 -o host -x c - <<-'END'
		#include <dlfcn.h>
		int main(void) { for (int i = 0; i < 200; i++) {
			void *plug = dlopen(i % 2 ? "./one.so" : "./two.so", RTLD_NOW | (i % 3 ? 0 : RTLD_DEEPBIND));
			((int (*)(int))dlsym(plug, "run"))(i % 2 ? 100000 : 7); dlclose(plug); } }
	END
	for option in --calls --calls=arcs; do
		prof-record $option ./host
		same "$(rows name,calls --match='^(one|two)$' -n)" "one=10000100 two=800"
		lacks "$(rows name)" "<unknown>"
	done
}

@test "arcs give callers, also of a function that starts with a call" {
	cc -O2 -o app -x c - <<-'END'
		#define APART __attribute__((noipa))
		APART int leaf(void) { return 1; } APART int wrap(void) { return leaf() + 1; }
		APART int a(void) { return wrap() + wrap(); } APART int b(void) { return wrap() + leaf(); }
		int main(void) { return a() + b() - 7; }
	END
	prof-record --calls=arcs ./app
	same "$(rows name,calls --callers=wrap -n) / $(rows name,calls --callers=leaf -n)" "a=2 b=1 / b=1 wrap=3"
}

@test "code with hooks of any kind is not counted twice" {
	local flags
	for flags in -pg "-pg -mfentry" "-pg -fno-plt" "-pg -fno-PIE -no-pie" -finstrument-functions; do
		read -ra flags <<<"$flags"
		compile hooked flow.c "${flags[@]}"
		prof-record --calls "$BIN/hooked" longjmp >told
		agrees told
	done
}

@test "a function that was never called shows 0, and one that was left alone is blank and listed" {
	prof-record --calls "$BIN/patched" fault
	prof --sum=sum.out
	local profile
	for profile in mon.out sum.out; do
		same "$(rows name,calls -m $profile -z -n --module=/patched --match='^(never_called|_start)$')" "_start= never_called=0"
		has "$(prof -m $profile --uncounted)" $'_start\t'"$BIN/patched"$'\tit is not entered as a function is'
		same "$(prof -m $profile -s | awk '/Functions not counted/ { print $NF }')" "$(prof --uncounted | grep -cv '^\*')"
	done
}

@test "a stripped program is counted from its unwind tables" {
	strip -o stripped "$BIN/patched"
	prof-record --calls ./stripped forks
	within "$(rows calls --match='^<stripped>$')" 18000000 18000100
}

@test "patterns choose modules and functions" {
	prof-record --calls-module=/patched --calls-exclude='^spin$' "$BIN/patched" forks
	same "$(rows name,calls -z -n --match='^(spin|tiny|waitpid)$' --module=/patched)" "spin= tiny=18000000"
	same "$(rows name --counts --module=libc)" ""
	prof-record --calls-exclude-module=libstdc --calls-match='^(every_fork\(\)|fork)$' "$BIN/patched" forks
	same "$(rows name,calls --counts -C | tr ' ' '\n' | sort | xargs)" "every_fork()=1 fork=1"
	refuses 125 "--calls-match" prof-record --calls-match='(' true
}

@test "a pattern that matches nothing gets a warning, and one whose function is never called does not" {
	has "$(prof-record --calls-match='^no_such$' true 2>&1)" "no calls are counted: --calls-match matches no function"
	has "$(prof-record --calls-module=no_such true 2>&1)" "no calls are counted: --calls-module matches no function"
	lacks "$(prof-record --calls-match='^qsort$' true 2>&1)" "no calls are counted"
}

@test "samples in stubs are counting's or the function's, and stacks pass through them" {
	local clock option
	for clock in $(ways); do
		recorder "$clock"
		for option in --calls --calls=arcs; do
			"${RECORDER[@]}" $option --stacks "$BIN/patched" busy
			prof --format=folded >folded
			lacks "$(cat folded)" "<unknown>"
			same "$(grep -E 'tiny|spin' folded | grep -cv '^_start;.*main;')" 0
		done
		grep -q '^mcount ' folded
		lacks "$(cat folded)" ";mcount"
	done
}

@test "a program that takes the counters' register keeps it" {
	warns "began to use %gs" prof-record --calls --clock=timer "$BIN/patched" gs
	echo 'int main(int n, char **v) { if (n > 5) __asm__ volatile("movq %gs:0, %rax"); }' | cc -O2 -o gs -x c -
	warns "uses %gs" prof-record --calls ./gs
	prof-record --calls=arcs ./gs
	same "$(rows calls --match='^main$')" 1
}

@test "where code may not be written, or cannot be entered, there are times and the reason" {
	need_perf_clock
	compile static plain.c -static -pthread
	warns "static program" prof-record --calls "$BIN/static" >told
	agrees told
	echo '#include <sys/prctl.h>
		#include <unistd.h>
		int main(int n, char **v) { return prctl(65, 1, 0, 0, 0) ? 77 : execv(v[1], v + 1); }' | cc -static -o no-write -x c -
	./no-write /bin/true || skip "this kernel cannot forbid writing to code"
	warns "forbids writing to code" prof-record --calls ./no-write "$BIN/plain" >told
	agrees told
}

@test "a Go program is left alone, and that is said" {
	need go
	printf 'package main\nimport "C"\nfunc main() { println("done") }\n' >app.go
	GOCACHE=$GO_CACHE go build app.go
	warns "it is Go code" prof-record --calls ./app
}

@test "patches are cached where no other user can write, and a damaged one is planned again" {
	export XDG_CACHE_HOME=$PWD/cache
	mkdir cache
	HOOKED=1 counted "$BIN/plain"
	same "$(stat -c %a cache/prof)" 700
	local before file
	before=$(stat -c %i cache/prof/*)
	HOOKED=1 counted "$BIN/plain"
	same "$(stat -c %i cache/prof/*)" "$before"
	for file in cache/prof/*; do
		head -c 5000 /dev/zero | dd of="$file" bs=100 seek=1 conv=notrunc 2>/dev/null
	done
	HOOKED=1 counted "$BIN/plain"
	rm cache/prof/* && chmod 777 cache/prof
	HOOKED=1 counted "$BIN/plain"
	same "$(ls cache/prof)" ""
}

@test "an ordinary user gets counts, and so does a command that becomes one" {
	need_root
	open_home "$BIN/plain"
	cd "$HOME_OF_ALL"
	HOOKED=1 "${AS_NOBODY[@]}" ./prof-record --calls ./plain >told
	agrees told
	HOOKED=1 ./prof-record --calls "${AS_NOBODY[@]}" ./plain >told
	agrees told
}

# bats test_tags=plain-only
@test "if prof-record is killed, programs still start" {
	# shellcheck disable=SC2016
	run -137 prof-record --calls sh -c 'kill -9 $PPID; /bin/true; /bin/echo started'
	same "$output" started
}

# bats test_tags=plain-only
@test "real programs give the same output" {
	need node python3
	local option
	for option in --calls --calls=arcs; do
		same "$(prof-record $option python3 -c 'import json, zlib; print(zlib.crc32(json.dumps([1] * 9).encode()))')" \
			"$(python3 -c 'import json, zlib; print(zlib.crc32(json.dumps([1] * 9).encode()))')"
	done
	same "$(prof-record --calls node -p '[3, 1, 2].sort().join()')" 1,2,3
}

@test "prof-diff gates on these counts" {
	local times
	for times in 1000 1100; do
		echo "__attribute__((noipa)) void step(void) {} int main(void) { for (int i = 0; i < $times; i++) step(); }" |
			cc -O2 -o app -x c -
		prof-record --calls -o $times.out ./app
	done
	prof -m 1000.out --counts >counts.txt
	prof-diff counts.txt 1000.out
	run -1 prof-diff counts.txt 1100.out
	has "$output" "1000 -> 1100"
}

@test "a function of one byte is counted, even as the last of its section" {
	echo '__attribute__((noipa)) void step(void) {} int main(void) { step(); step(); }' | cc -O2 -o app -x c -
	prof-record --calls ./app
	same "$(rows calls --match='^step$')" 2
}
