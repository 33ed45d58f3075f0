#!/usr/bin/env bats
# Bursts of thousands of threads and forks, recorded in every way, for $GUEST_SECONDS in all.
# This is a test of the kernel too, so it runs only in an emulated guest, whose console run.sh reads.
load ../lib/common
load ../lib/record

LOADS=(crowd threads forks execs kills)
WAYS=(
	"--clock=perf --calls"
	"--clock=timer --calls=arcs"
	"--clock=perf --stacks -F 10000"
	"--clock=timer --stacks --wall"
	"--clock=perf --calls=arcs --stacks --wall"
	"--clock=perf -F 100000"
	"--clock=timer --calls"
)

setup_file() {
	[[ ,${GUEST_TRAITS-}, == *,qemu,* ]] || skip "only in a QEMU guest"
	compile bursts ../guests/bursts.c -pthread
}

@test "every load runs to its end under every way of recording, with exact counts" {
	local round load way end=$((SECONDS + GUEST_SECONDS * 4 / 5))
	# The lengths of the lists have no common factor, so every pair comes up in turn.
	for ((round = 0; SECONDS < end || round < ${#WAYS[@]}; round++)); do
		load=${LOADS[round % ${#LOADS[@]}]}
		read -ra way <<<"${WAYS[round % ${#WAYS[@]}]}"
		echo "# at $SECONDS s: $load, ${way[*]}" >&3
		prof-record "${way[@]}" "$BIN/bursts" "$load" >steps
		within "$(cat steps)" 500 2000
		prof >report
		[[ ${way[*]} != *--calls* ]] || same "$(rows calls --match='^step$')" "$(cat steps)"
	done
}

@test "recorders attach, leave and are killed in the middle of bursts, and the loads run on" {
	local end=$((SECONDS + GUEST_SECONDS / 5)) loads
	# shellcheck disable=SC2016
	sh -ec 'until [ -e stop ]; do for load; do "$0" $load; done; done' "$BIN/bursts" "${LOADS[@]}" >steps 3>&- &
	loads=$!
	while ((SECONDS < end)); do
		echo "# at $SECONDS s: attaching" >&3
		prof-record -p $loads --duration=2 --stacks --wall -F 10000
		prof >report
		run -137 timeout -s KILL 3 prof-record -p $loads -F 10000
	done
	touch stop
	wait $loads
}

@test "the kernel is not tainted" {
	same "$(cat /proc/sys/kernel/tainted)" 0
}
