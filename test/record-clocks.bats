#!/usr/bin/env bats
# Each clock at its edges: what it names, and what it says when it cannot.
load lib/common
load lib/record

setup_file() {
	compile plain plain.c -pthread
	compile inert inert.c
	compile handlers handlers.c -pthread
	compile many-cpus.so many-cpus.c -fPIC -shared
}

# percent NAME: that row's share of the time.
percent() {
	tsv 2>/dev/null >report.tsv
	awk -v part="$(column self_seconds "$1" <report.tsv | total)" \
		-v all="$(column self_seconds <report.tsv | total)" 'BEGIN { print 100 * part / all }'
}

@test "names outlast a burst of short processes" {
	exact sh -c "for i in \$(seq 400); do /bin/true; done; $BIN/plain"
	sampled "$(percent '<unknown>')" 0 2
}

@test "mappings that were lost are recovered, and that is said" {
	need_perf_clock
	# shellcheck disable=SC2016
	warns "records of mappings were lost" prof-record sh -c 'kill -STOP $PPID
		taskset -pc "$(cut -d " " -f 39 /proc/$$/stat)" $$ >/dev/null # each CPU has a buffer to fill
		for i in $(seq 3000); do /bin/true; done
		(sleep 0.05; kill -CONT $PPID) & exec sh -c "$0; $0" ' "$BIN/plain" >told
	sampled "$(tsv 2>/dev/null | column self_seconds work)" 0.25 0.45
}

@test "unmapped code does not count toward the limit on mappings" {
	# Only the perf clock is told of each mapping.
	need_perf_clock
	CLOCKS=perf exact "$BIN/inert" many-mappings
}

@test "a reused pid is a new process" {
	need_root
	unshare --pid --fork --mount-proc true || skip "no pid namespace"
	cp "$BIN/plain" first && cp "$BIN/plain" second
	for clock in $(ways); do
		recorder "$clock"
		unshare --pid --fork --mount-proc "${RECORDER[@]}" sh -c 'for name in first second; do
			echo 499 >/proc/sys/kernel/ns_last_pid; ./$name; done; true' >told
		agrees told
		same "$(rows process,process_name --by=process --match='^work$' | tr ' ' '\n' | sort | xargs)" \
			"500=first 500=second"
	done
}

# bats test_tags=plain-only
@test "with --stacks, a thread for each request leaves little unsampled" {
	need_perf_clock
	prof-record --stacks "$BIN/handlers" thread-per-request
	sampled "$(percent '<unsampled>')" 0 10
	sampled "$(percent serve)" 50 100
}

# on_240_cpus COMMAND...
on_240_cpus() {
	ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 "$@" env LD_PRELOAD="$BIN/many-cpus.so" "${RECORD[@]}"
}

@test "on a large machine, events are opened on the CPUs in use, and follow a thread to others" {
	need_perf_clock
	taskset -c 0 taskset -c 1 true || skip "needs CPUs 0 and 1"
	RECORD=(prof-record --clock=perf "$BIN/plain")
	on_240_cpus taskset -c 0 >told
	agrees told
	same "$(sort -u events)" 0
	RECORD=(prof-record --clock=perf taskset -c 1 sh -c "for i in \$(seq 500); do
		grep -qx 1 events && break; sleep 0.02; done; $BIN/plain")
	on_240_cpus taskset -c 0 >told
	agrees told
	same "$(sort -u events | xargs) $(rows cpu --by=cpu --match='^work$')" "0 1 1"
}

@test "on a small machine every CPU is watched, since a cpuset can grow" {
	need_perf_clock
	RECORD=(prof-record --clock=perf true)
	MOCK_CPUS=4 on_240_cpus taskset -c 0
	same "$(sort -u events | xargs)" "0 1 2 3"
}

@test "the rate stays below the kernel's limit, past which samples are dropped" {
	need_root
	need_perf_clock
	unshare --mount true || skip "no mount namespace"
	echo 1000 >limit
	unshare --mount sh -c 'mount --bind limit /proc/sys/kernel/perf_event_max_sample_rate &&
		prof-record -F 4000 "$0"' "$BIN/plain" >told
	agrees told
	[[ $(prof -s) =~ period\ \(msec\)\ +2\.000 ]]
}

@test "a seccomp filter that kills for perf_event_open leads to the timer clock" {
	recorder refused
	FATAL=1 "${RECORDER[@]}" "$BIN/plain" >told
	agrees told
	FATAL=1 refuses 125 "seccomp" "${RECORDER[@]}" -p $$
}

@test "where the kernel's time is hidden and large, the report says what to run" {
	need_root
	need_perf_clock
	[ "$(cat /proc/sys/kernel/perf_event_paranoid)" = 2 ] || skip "perf_event_paranoid is not 2"
	open_home
	cd "$HOME_OF_ALL"
	"${AS_NOBODY[@]}" ./prof-record sh -c 'head -c 100M /dev/urandom | cksum'
	warns "--clock=timer" prof
}

@test "hidden kernel time is placed when it was used, and on no thread that may not have used it" {
	need_root
	need_perf_clock
	[ "$(cat /proc/sys/kernel/perf_event_paranoid)" = 2 ] || skip "perf_event_paranoid is not 2"
	compile waiter waiter.c -pthread
	open_home "$BIN/waiter"
	cd "$HOME_OF_ALL"
	"${AS_NOBODY[@]}" ./prof-record ./waiter late-kernel
	same "$(rows thread --by=thread --match='^<system>$')" ""
	sampled "$(prof --format=tsv --to=0.4 2>/dev/null | column self_seconds | total)" 0 0.015
	sampled "$(rows self_seconds --match='^<system>$')" 0.08 0.13
}

@test "a run that is all in the kernel is not an empty profile" {
	need_root
	need_perf_clock
	[ "$(cat /proc/sys/kernel/perf_event_paranoid)" = 2 ] || skip "perf_event_paranoid is not 2"
	open_home
	cd "$HOME_OF_ALL"
	"${AS_NOBODY[@]}" ./prof-record -F 200 dd if=/dev/urandom of=/dev/null bs=16M count=8
	within "$(rows self_seconds --match='^<system>$')" 0.025 60
}

@test "hidden kernel time is in the total of a thread's first function, and of no deeper one" {
	need_root
	need_perf_clock
	[ "$(cat /proc/sys/kernel/perf_event_paranoid)" = 2 ] || skip "perf_event_paranoid is not 2"
	compile waiter waiter.c -pthread
	open_home "$BIN/waiter"
	cd "$HOME_OF_ALL"
	"${AS_NOBODY[@]}" ./prof-record --stacks ./waiter kernel-between
	sampled "$(rows total_seconds --total --match='^work_around_kernel$')" 0.17 0.22
	sampled "$(rows total_seconds --total --match='^work$')" 0.08 0.115
	sampled "$(rows self_seconds --mine --match='^<system>$')" 0.08 0.13
	same "$(rows name --callers='<system>' --match='^<unseen')" "<unseen-frames>"

	# Threads that take turns on one CPU exchange their events.
	"${AS_NOBODY[@]}" taskset -c "$(cut -d " " -f 39 /proc/$$/stat)" ./prof-record --stacks ./waiter kernel-in-turn
	sampled "$(rows total_seconds --total --match='^<unseen')" 0.16 0.26
	sampled "$(rows total_seconds --total --match='^main$')" 0.18 0.23

	if [ "$(uname -m)" = x86_64 ]; then
		"${AS_NOBODY[@]}" ./prof-record --stacks ./waiter script
		sampled "$(rows total_seconds --total --match='^Py_RunMain$')" 0.17 0.22
	fi

	strip waiter
	"${AS_NOBODY[@]}" ./prof-record --stacks ./waiter kernel-between
	sampled "$(rows total_seconds --total --match='^<unseen')" 0.08 0.13
}

@test "buffers that do not fit in locked memory shrink, and that is said" {
	need_root
	need_perf_clock
	[ "$(cat /proc/sys/kernel/perf_event_paranoid)" = 2 ] || skip "perf_event_paranoid is not 2"
	open_home "$BIN"/{plain,many-cpus.so}
	cd "$HOME_OF_ALL"
	RECORD=(./prof-record --stacks ./plain)
	# The mock piles all CPUs' events on one, which makes a context switch dear, and this user sees that
	# time as <system>. So other programs must seldom get the CPU.
	BIN=$PWD ALL_CPUS=1 warns "kernel.perf_event_mlock_kb" on_240_cpus nice -n -20 prlimit --memlock=8388608 "${AS_NOBODY[@]}" >told
	agrees told
}

@test "stacks pass through a signal handler" {
	for clock in $(ways); do
		recorder "$clock"
		"${RECORDER[@]}" --stacks "$BIN/handlers" in-handler >told
		COMPARE=total_seconds agrees told
		ONSTACK=1 "${RECORDER[@]}" --stacks "$BIN/handlers" in-handler >told
		COMPARE=total_seconds agrees told
	done
}

@test "the timer clock spares a handler that nearly fills its stack, and says so" {
	ulimit -c 0
	warns "handlers on a small sigaltstack" prof-record --clock=timer "$BIN/handlers" nearly-full
	sampled "$(percent '<unsampled>')" 60 95
}

@test "the timer clock names threads that libc starts as the cause of a gap" {
	warns "threads that the timer clock cannot see" prof-record --clock=timer "$BIN/handlers" libc-thread
}

@test "the timer clock names work in step with the tick as the cause of a gap" {
	prof-record --clock=timer "$BIN/handlers" between-ticks 2>said
	# A tick that finds it at work, as on a busy machine, makes up for the ticks before.
	grep -q "in step with the kernel's tick" said || sampled "$(percent '<unsampled>')" 0 0
}

@test "where its signal can interrupt a call, the timer clock runs only if it is asked for" {
	recorder refused
	compile hooked plain.c -p -pthread
	export HOOKED=1
	warns "--clock=timer gives times at that risk" setarch --uname-2.6 "${RECORDER[@]}" "$BIN/hooked" >told
	agrees <(awk '{ $4 = 0; print }' told)
	same "$(column samples <report.tsv | total)" 0
	same "$(rows self_seconds --match='^work$')" ""
	within "$(column self_seconds '<unsampled>' <report.tsv)" 0.05 60
	warns "can end a blocking call early" setarch --uname-2.6 prof-record --clock=timer "$BIN/hooked" >told
	agrees told
}

@test "a timer that is held for an exec runs again if the exec fails" {
	# shellcheck disable=SC2016
	setarch --uname-2.6 prof-record --clock=timer bash -c 'shopt -s execfail; exec ./absent; for ((i = 0; i < 50000; i++)); do :; done'
	within "$(tsv | column samples | total)" 5 9999
}

@test "the timer clock names Node's builtins" {
	need node
	prof-record --clock=timer node -e 'let n = 0; for (let i = 0; i < 2e4; i++) n += "a,b,c,".repeat(99).split(",").map(Number).indexOf(i)'
	sampled "$(percent '<unknown>')" 0 15
}

# bats test_tags=plain-only
@test "the timer clock does not charge a dynamic Go program to its signal handler" {
	need go
	cat >spin.go <<-'END'
		package main
		import "C"
		//go:noinline
		func spin() (n int) { for i := 0; i < 1e9; i++ { n += i }; return }
		func main() { println(spin()) }
	END
	GOCACHE=$GO_CACHE go build spin.go
	prof-record --clock=timer ./spin
	sampled "$(percent main.spin)" 85 100
}

@test "time from the kernel's accounting is not counted as samples" {
	# shellcheck disable=SC2016
	prof-record --clock=timer sh -c 'for i in $(seq 400); do /bin/true; done; for i in $(seq 30000); do :; done'
	within "$(rows self_seconds --match='<system>')" 0.004 60
	same "$(rows samples --match='<system>')" 0
}

@test "where only some files have hooks, the others' calls are unknown, not 0" {
	echo 'void hooked(void) {}' >hooked.c
	cc -O2 -pg -c hooked.c
	cc -O2 -D_GNU_SOURCE -include "$PROGRAMS/truth.h" -x c - -x none hooked.o <<<'WORKER(bare) void hooked(void); int main(void) { hooked(); bare(40 * MS); }'
	prof-record ./a.out
	same "$(rows name,calls -n --match='^(bare|hooked)$')" "bare= hooked=1"
}

@test "past a million samples a recording is stored as tallies, which Solaris's rules refuse" {
	# shellcheck disable=SC2086
	compile long long.c -I"$ROOT" ${SANITIZE-} "$BUILD/core.a" -ldw -lelf -lZydis -liberty -lzstd -llzma -lz -lm -pthread
	"$BIN/long" 1000000 >ordinary
	"$BIN/long" 5000000 >mon.out
	within "$(stat -c %s ordinary)" 8000000 8200000
	within "$(stat -c %s mon.out)" 1 100000
	same "$(prof --format=tsv | column self_seconds | total)" 5000
	refuses 1 "stored as tallies" prof --rules=classic "$BIN/long"
}
