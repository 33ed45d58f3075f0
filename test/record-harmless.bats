#!/usr/bin/env bats
# The program cannot tell that it is recorded, and however it ends nothing is lost.
load lib/common
load lib/record

setup_file() {
	compile unaware unaware.c -p -pthread
}

# bats test_tags=plain-only
@test "no call sees EINTR" {
	! timer_can_interrupt || export CLOCKS=auto
	exact "$BIN/unaware" no-eintr
}

@test "the program's own SIGPROF and setitimer keep working" {
	exact "$BIN/unaware" own-sigprof
}

# bats test_tags=plain-only
@test "errno survives the hook and the sampler" {
	exact "$BIN/unaware" errno
}

@test "the program gets the descriptors it expects, and may close them all and chdir" {
	exact "$BIN/unaware" descriptors
}

@test "small stacks and coroutines are sampled unharmed" {
	exact "$BIN/unaware" small-stacks
}

# bats test_tags=plain-only
@test "the program's own malloc is never called" {
	exact "$BIN/unaware" own-malloc
}

@test "a program under ulimit -v is recorded" {
	exact sh -c "ulimit -v 100000; exec $BIN/unaware plain"
}

@test "nothing kills a program that is exec'ed without libprof" {
	compile static flow.c -static
	run -0 prof-record --clock=timer sh -c "i=0; while [ \$i -lt 20000 ]; do i=\$((i+1)); done; exec $BIN/static plain"
	has "$output" "truth work 1"
}

@test "no signal of the timer clock outlives an exec" {
	prof-record --clock=timer env env env env env env env env true
}

@test "an existing LD_PRELOAD is kept" {
	compile preloaded.so plugin.c -fPIC -shared
	ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 LD_PRELOAD=$BIN/preloaded.so \
		prof-record sh -c "echo \$LD_PRELOAD" >out
	has "$(cat out)" "$BIN/preloaded.so:"
}

# bats test_tags=plain-only
@test "a program built with AddressSanitizer runs" {
	compile sanitized flow.c -p -fsanitize=address || not_installed AddressSanitizer
	exact "$BIN/sanitized" plain
}

@test "streams, signal dispositions and the exit status are passed on" {
	run -7 --separate-stderr prof-record sh -c 'cat; echo to-stderr >&2; exit 7' <<<to-stdout
	same "$output" to-stdout
	has "${stderr-}" to-stderr
	# Signals 1 to 28. The timer clock catches 32, which belongs to libc.
	local masks=(sed -En 's/^(SigBlk|SigIgn).*(.{7})$/\2/p' /proc/self/status) clock
	for clock in $(ways); do
		recorder "$clock"
		same "$(trap '' PIPE && "${RECORDER[@]}" "${masks[@]}" 2>/dev/null)" "$(trap '' PIPE && "${masks[@]}")"
	done
	prof-record sh -c '! [ -e /proc/self/fd/0 ]' <&-
}

# bats test_tags=plain-only
@test "the profile is whole after SIGKILL, SIGTERM, abort, a crash and _exit" {
	ulimit -c 0
	END=9 STATUS=137 exact "$BIN/unaware" ending
	END=15 STATUS=143 exact "$BIN/unaware" ending
	END=abort STATUS=134 exact "$BIN/unaware" ending
	END=crash STATUS=139 exact "$BIN/unaware" ending
	END=_exit STATUS=3 exact "$BIN/unaware" ending
}

# start_waiting CLOCK: records in the background, until the program has worked and is waiting.
start_waiting() {
	recorder "$1"
	rm -f ready go
	END="wait" env --default-signal=INT "${RECORDER[@]}" "$BIN/unaware" ending >told 3>&- &
	wait_until test -e ready
}

@test "signals sent to prof-record reach the program, and the profile is whole" {
	for clock in $(ways); do
		for name in INT TERM USR1; do
			start_waiting "$clock"
			kill -"$name" $!
			wait $! || status=$?
			same "$status" $((128 + $(kill -l "$name")))
			agrees told
		done
	done
}

@test "Ctrl-C on a terminal ends the program once, and the profile is whole" {
	need script
	{ wait_until test -e ready && printf '\3' && wait_until test -e mon.out; } |
		END="wait" env --default-signal=INT script -qec "exec prof-record $BIN/unaware ending >told" /dev/null || status=$?
	same "$status" 130
	agrees told
}

has_finished() {
	[ "$(wc -l <told)" = 2 ]
}

@test "if prof-record is killed the program carries on, and what was gathered can be read" {
	for clock in $(ways); do
		cp "$TESTS/versions/1.out" mon.out
		rm -f mon.out.partial
		start_waiting "$clock"
		# The first to be written after that may have been begun before.
		wait_until test mon.out.partial -nt ready
		touch seen
		wait_until test mon.out.partial -nt seen
		kill -KILL $!
		agrees told -m mon.out.partial
		has "$(prof -m mon.out.partial 2>&1)" "was not finished"
		same "$(stat -c %a mon.out.partial)" 600
		cmp "$TESTS/versions/1.out" mon.out
		touch go
		wait_until has_finished
	done
}

@test "a full disk gives a message, and harms neither the program nor the earlier profile" {
	for clock in $(ways); do
		recorder "$clock"
		cp "$TESTS/versions/1.out" mon.out
		run -125 bash -c 'ulimit -f 0; "$@" 2>&1 | cat; exit "${PIPESTATUS[0]}"' - "${RECORDER[@]}" "$BIN/unaware" own-sigprof
		has "$output" "truth work"
		has "$output" "mon.out: cannot write"
		same "$(echo mon.out*)" mon.out
		cmp "$TESTS/versions/1.out" mon.out
	done
}

@test "a command that cannot start gives 126 or 127, and leaves the earlier profile" {
	cp "$TESTS/versions/1.out" mon.out
	refuses 127 "cannot run ./absent" prof-record ./absent
	refuses 126 "Permission denied" prof-record /dev/null
	same "$(echo mon.out*)" mon.out
	cmp "$TESTS/versions/1.out" mon.out
}

@test "an output that cannot be written is refused before the command runs" {
	refuses 125 "absent/mon.out" prof-record -o absent/mon.out touch ran
	refuses 125 "usage" prof-record
	refuses 125 "-F takes" prof-record -F 0 touch ran
	[ ! -e ran ]
}

@test "no temporary file or shared memory is left" {
	mkdir clean && cd clean
	TMPDIR=$PWD prof-record sh -c "echo \$PROF_RECORD >../id; $BIN/unaware own-sigprof"
	same "$(ls -A)" mon.out
	same "$(awk -v id="$(cut -d: -f1 ../id)" '$2 == id' /proc/sysvipc/shm)" ""
}

@test "a process that outlives the command is reported" {
	run -0 prof-record sh -c 'sleep 2 >/dev/null 2>&1 3>&- & sleep 0.2'
	has "$output" "1 of the command's processes outlived it"
}

@test "prof-record works from a directory with a blank and a colon in its name" {
	mkdir 'a b:c'
	cp "$BUILD"/{prof-record,libprof-*.so} 'a b:c'
	'a b:c/prof-record' --clock=timer "$BIN/unaware" plain >told
	agrees told
}

unchanged() {
	need "$1"
	"$@" >expected
	for clock in $(ways); do
		recorder "$clock"
		"${RECORDER[@]}" "$@" >got
		cmp expected got
		within "$(prof --format=tsv | column self_seconds | total)" 0.02 60
	done
}

# bats test_tags=plain-only
@test "python3 runs with unchanged output" {
	unchanged python3 -c 'import hashlib, subprocess; print(sum(i * i for i in range(2000000)), subprocess.check_output(["echo", "x"]))'
}

# bats test_tags=plain-only
@test "gcc runs with unchanged output" {
	unchanged gcc -O2 -D_GNU_SOURCE -S -o - "$PROGRAMS/sampled/threads.c"
}

# bats test_tags=plain-only
@test "node runs with unchanged output" {
	unchanged node -e 'const f = (n) => n < 2 ? n : f(n - 1) + f(n - 2); console.log(f(33))'
}

# bats test_tags=plain-only
@test "java runs with unchanged output" {
	need javac
	javac -d . "$PROGRAMS/real/Fib.java"
	unchanged java Fib
}
