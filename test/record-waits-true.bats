#!/usr/bin/env bats
# prof-record --wall charges each wait to the function that waited.
load lib/common
load lib/record

setup_file() {
	compile waiter waiter.c -pthread
	compile refuse-perf refuse-perf.c
}

# is_true TOLD [--total]: each function's wall time is within a tenth of its own clock.
is_true() {
	local figure=${2:---self}
	prof --format=tsv --time=wall "${@:2}" >report.tsv
	lines=$(cat "$1")
	[ -n "$lines" ]
	while read -r name told; do
		echo "$name"
		sampled "$(awk "BEGIN { print $(column "${figure#--}_seconds" "$name" <report.tsv | total) / $told }")" 0.9 1.1
	done <<<"$lines"
}

# crowded OPTION COMMAND...: it is recorded as it runs on one CPU, beside three programs that never wait.
crowded() {
	local hogs=() cpu
	cpu=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
	for _ in 1 2 3; do
		taskset -c "$cpu" timeout 10 sh -c 'while :; do :; done' 3>&- &
		hogs+=($!)
	done
	prof-record --wall "$1" taskset -c "$cpu" "${@:2}"
	kill "${hogs[@]}"
}

@test "waits of microseconds are not charged to a later sleep" {
	prof-record --wall "$BIN/waiter" brief >told
	is_true <(grep nap told)
}

@test "queueing for a CPU after a sleep belongs to the function that slept" {
	crowded --clock=auto "$BIN/waiter" alternate 1 >told
	is_true told
	has "$(rows name,state --by=state --time=wait)" nap=wait-cpu
}

@test "a long queue after each brief wait belongs to the function that waited" {
	# A batch job that wakes does not take the CPU from another.
	crowded --stacks chrt --batch 0 "$BIN/waiter" in-turn 1 >told
	is_true told --total
}

@test "a pause leaves out its own waits and kernel time, and no others" {
	need_perf_clock
	open_home "$BIN/waiter"
	cd "$HOME_OF_ALL"
	user=()
	[ "$(id -u)" != 0 ] || user=("${AS_NOBODY[@]}")
	"${user[@]}" ./prof-record --wall ./waiter paused >told
	is_true told
	sampled "$(rows self_seconds --by=state-totals --match='^sleep$')" 0.09 0.13
	sampled "$(tsv | column self_seconds | total)" 0.1 0.15
}

@test "a poll that goes on after a stop is still a poll" {
	prof-record --wall "$BIN/waiter" restarted
	sampled "$(rows self_seconds --by=state-totals --match='^poll$')" 0.2 0.32
}

@test "an exec from a thread other than the first leaves a true profile" {
	prof-record --wall "$BIN/waiter" exec >told
	is_true told
}

@test "waits keep their function where process_vm_readv is refused" {
	REFUSE=process_vm_readv "$BIN/refuse-perf" prof-record --wall "$BIN/waiter" one-nap >told
	is_true told
}
