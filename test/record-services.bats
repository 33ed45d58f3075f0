#!/usr/bin/env bats
# Choosing what is recorded, and when: -p, --follow, --delay, --duration and --every.
load lib/common
load lib/record
load lib/diff

setup_file() {
	compile service service.c -pthread
	compile counted service.c -pthread -p
}

teardown() {
	touch stop go
	[ -z "${HOME_OF_ALL-}" ] || { touch "$HOME_OF_ALL/stop" && sleep 0.1 && rm -r "$HOME_OF_ALL"; }
}

# serving COMMAND...: starts it as $PID, and waits until it is ready.
serving() {
	need_perf_clock
	: >told
	"$@" >told 3>&- &
	PID=$!
	wait_until grep -q ready told
}

seconds() {
	tsv "${@:2}" | column self_seconds "$1" | total
}

# leads NAME [PROF_ARGUMENT...]
leads() {
	likely same "$(rows name --top=1 "${@:2}")" "$1"
}

@test "a running process is recorded for a while, as the kernel accounts for it, and runs on" {
	serving "$BIN/service" steady
	prof-record --keep-arguments -p $PID --duration=500ms
	kill -0 $PID
	leads serve
	used=$(prof --format=json | py 'import json, sys; print(json.load(sys.stdin)["totals"]["cpu_seconds_used"])')
	sampled "$used" 0.05 0.55
	sampled "$(awk "BEGIN { print $(seconds serve) / $used }")" 0.9 1.05
	has "$(prof -s)" "service steady"
	same "$(rows name --by=program --top=1)" service
}

@test "existing and later descendants are recorded, and their end finishes the profile" {
	serving "$BIN/service" family
	prof-record -p $PID 3>&- &
	wait_until test -f mon.out.partial
	touch go
	wait $!
	took serve "$(awk '/serve/ { print $4 }' told)"
	within "$(seconds warm_up)" 0.02 30
}

@test "an interrupt finishes the profile of an attached process, with status 0" {
	serving "$BIN/service" steady
	for signal in INT TERM; do
		prof-record -p $PID -o $signal.out 3>&- &
		wait_until test -f $signal.out.partial
		kill -$signal $!
		wait $!
		leads serve -m $signal.out
		[ ! -e $signal.out.partial ]
	done
	kill -0 $PID
}

@test "a process that cannot be attached to gets a clear message, and no file" {
	need_perf_clock
	refuses 125 "there is no process 2147483647" prof-record -p 2147483647
	serving python3 -c 'import os, time
pid = os.fork() or os._exit(0)
os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
print("ready", pid, flush=True)
while not os.path.exists("stop"): time.sleep(0.02)'
	refuses 125 "has ended" prof-record -p "$(cut -d ' ' -f 2 told)"
	refuses 125 "not both" prof-record -p $PID true
	refuses 125 "cannot be counted" prof-record -p $PID --calls
	refuses 125 "needs the perf clock" prof-record -p $PID --clock=timer
	refuses 125 "-p takes" prof-record -p 12,x
	recorder refused
	refuses 125 "seccomp profile" "${RECORDER[@]}" -p $PID
	[ ! -e mon.out ]
	need_root
	open_home
	refuses 125 "another user's" "${AS_NOBODY[@]}" "$HOME_OF_ALL/prof-record" -p $PID -o "$HOME_OF_ALL/out"
}

@test "a process that ends while we attach is recorded or refused, never anything else" {
	need_perf_clock
	for delay in 0 0.002 0.004 0.006 0.008 0.012 0.016 0.024; do
		sleep $delay &
		run timeout 20 prof-record -p $!
		[ "$status" = 0 ] || [[ $status = 125 && $output =~ no\ process|ended ]]
	done
}

@test "an ordinary user gets the names of a program that was replaced since it started" {
	need_root
	open_home "$BIN/service"
	cd "$HOME_OF_ALL"
	serving "${AS_NOBODY[@]}" ./service steady
	rm service && cp /bin/true service
	"${AS_NOBODY[@]}" ./prof-record -p $PID --duration=0.3 --stacks
	prof --format=folded | grep -q 'keep_serving;serve '
}

@test "a process in a container is named through its own root, pid and /tmp" {
	need_root
	unshare --mount --pid --fork true || skip "namespaces are refused here"
	compile generated generated.c
	mkdir inside && cp /bin/true inside/service
	# shellcheck disable=SC2016
	serving unshare --mount sh -ec 'mount -t tmpfs none inside; cp "$0" inside; exec inside/service steady' "$BIN/service"
	prof-record -p $PID --duration=0.3
	leads serve
	# shellcheck disable=SC2016
	prof-record unshare --mount --pid --fork sh -ec 'exec 5<"$0"; mount -t tmpfs none /tmp; cat <&5 >/tmp/run; chmod +x /tmp/run; /tmp/run true' "$BIN/generated"
	likely same "$(rows module --top=1)" "[jit]"
}

@test "--delay leaves out the start, of the calls too; --duration the end" {
	for clock in $(ways); do
		recorder "$clock"
		"${RECORDER[@]}" --delay=400ms --duration=0.3 "$BIN/counted" phases >told
		has "$(cat told)" "truth serve"
		# The samples tell whether the recorder kept time. If it did, the counts must fit.
		sampled "$(seconds warm_up)" 0 0
		sampled "$(seconds serve)" 0.04 0.315
		calls=$(rows calls --match='^serve$')
		[ -n "${EMULATED-}" ] || { same "$(rows name --match=warm_up)" "" && within "$calls" 20 310; }
		each=$(awk '/serve/ { print $4 / $3 }' told)
		sampled "$(awk "BEGIN { print $(seconds serve) - $calls * $each }")" -0.07 0.07
	done
	warns "ended within --delay" prof-record --delay=1m "$BIN/counted" phases
	same "$(rows name)" ""
}

@test "after --duration the profile is there at once, and the command's status is still passed on" {
	run -7 prof-record --calls --duration=100ms sh -c 'until [ -f mon.out ]; do sleep 0.02; done; /bin/true && exit 7'
	prof -s
}

@test "--follow records a daemon to its end; without it the warning names it" {
	for clock in $(ways); do
		recorder "$clock"
		"${RECORDER[@]}" --follow "$BIN/counted" daemon >told
		agrees told
		run --separate-stderr "${RECORDER[@]}" sh -c "$BIN/counted daemon; sleep 0.1" 3>&-
		# shellcheck disable=SC2154
		has "$stderr" "--follow"
	done
	prof-record --follow --calls --every=100ms "$BIN/service" daemon >told
	[ "$(uname -m)" != x86_64 ] || agrees told -m mon.periods
	run -3 prof-record --follow sh -c 'sleep 0.1 & exit 3'
}

@test "periods add up to the whole run, in time and in calls, and can be compared" {
	for clock in $(ways); do
		recorder "$clock"
		began=$(date +%s%3N)
		# The command lasts until the second period is saved, however late that is.
		# shellcheck disable=SC2016
		"${RECORDER[@]}" --every=200ms -o "$clock" --stacks sh -c '"$0" phases; folder=$1
			for try in $(seq 999); do set -- "$folder"/*; [ $# = 1 ] || break; sleep 0.02; done' "$BIN/counted" "$clock" >told
		periods=("$clock"/*)
		within ${#periods[@]} 3 $((($(date +%s%3N) - began) / 200 + 1))
		same "$(ls -A "$clock")" "$(ls "$clock")"
		agrees told -m "$clock"
		leads warm_up -m "${periods[0]}"
		judged "${periods[0]}" "${periods[-2]}"
		likely has "$output" warm_up
	done
	prof-record --calls --every=100ms -o patched "$BIN/service" phases >told
	[ "$(uname -m)" != x86_64 ] || agrees told -m patched
	warns "earlier recording" prof-record --every=100ms --keep=2 -o patched "$BIN/service" phases
	periods=(patched/*)
	same ${#periods[@]} 2
	refuses 125 "--keep is for --every" prof-record --keep=2 true
}

@test "periods of short threads and processes add up to the kernel's total" {
	need_perf_clock
	used=$(prof-record --every=100ms "$BIN/service" churn 1.5)
	sampled "$(awk "BEGIN { print $(seconds '' -m mon.periods) / $used }")" 0.98 1.02
	same "$(rows name -m mon.periods --by=program --sort=name --match='^[^<]')" "service true"
}

@test "the unfinished profile has the kernel's time and the names of generated code" {
	compile generated generated.c
	# The kernel calls all of a process's time user time if no tick hit it, so one that is longer follows the brief ones.
	prof-record --clock=timer sh -c "$BIN/generated echo >map; for i in \$(seq 300); do /bin/true; done
		head -c 40M /dev/urandom >/dev/null; touch ran
		until [ -f stop ]; do sleep 0.05; done" 3>&- &
	wait_until test -f ran
	wait_until test mon.out.partial -nt ran
	has "$(rows module -m mon.out.partial)" "[jit]"
	has "$(rows name -m mon.out.partial)" "<system>"
	touch stop
	wait $!
	rm "$(cat map)"
}

@test "Java's stacks are cut, not invented, unless it keeps frame pointers" {
	need java
	need_perf_clock
	javac -d . "$PROGRAMS/real/Fib.java"
	warns "-XX:+PreserveFramePointer" prof-record --stacks java Fib
	prof --format=folded >folded
	grep -q '^<truncated-stack>;<unknown> ' folded
	run -1 grep -q '<unknown>;<unknown>' folded
	prof-record --stacks java -XX:+PreserveFramePointer Fib 2>said
	lacks "$(cat said)" PreserveFramePointer
	prof --format=folded | grep -q '<unknown>;<unknown>'
}

@test "the kernel's time that an ordinary user cannot sample is its own program's" {
	need_root
	need_perf_clock
	open_home
	cd "$HOME_OF_ALL"
	"${AS_NOBODY[@]}" ./prof-record --duration=0.4 sh -c 'seq 1000000; timeout 0.8 dd if=/dev/urandom bs=1M; true' >/dev/null 2>&1
	likely same "$(rows name --by=program --top=1)" dd
}
