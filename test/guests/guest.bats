#!/usr/bin/env bats
# That a guest is what its traits say, and that an ordinary user gets a true profile there by default.
# The other suites do not judge times under emulation, so these cases show that samples are taken.
load ../lib/common
load ../lib/record

setup_file() {
	compile plain plain.c -pthread
	compile service service.c -pthread
	compile stages stages.c -pg
	compile allocator allocator.c -fno-builtin -pthread -ldl -lm -Wl,-z,now
}

has_trait() {
	[[ ,$GUEST_TRAITS, == *,$1,* ]]
}

# Starts a service that is no descendant of prof-record, as $PID.
start_service() {
	"$BIN/service" steady >told 3>&- &
	PID=$!
	wait_until grep -q ready told
}

teardown() {
	touch stop
	wait ${PID:+"$PID"}
}

@test "the guest has each of its traits, an ordinary user and no network" {
	local trait
	same "$(id -u)" 1000
	same "$(grep : /proc/self/net/dev | grep -v lo:)" ""
	for trait in ${GUEST_TRAITS//,/ }; do
		echo "$trait"
		case $trait in
		perf) has_perf_clock ;;
		timer) run ! has_perf_clock ;;
		debian) same "$(cat /proc/sys/kernel/perf_event_paranoid)" 3 ;;
		yama) same "$(cat /proc/sys/kernel/yama/ptrace_scope)" 1 ;;
		no-overcommit) same "$(cat /proc/sys/vm/overcommit_memory)" 2 ;;
		low-rate) same "$(cat /proc/sys/kernel/perf_event_max_sample_rate)" 10000 ;;
		hidepid) [ ! -e /proc/1 ] ;;
		hardened) run -159 has_perf_clock ;;
		cpus-*) same "$(nproc)" "${trait#cpus-}" ;;
		aarch64) same "$(uname -m)" aarch64 ;;
		gvisor) has "$(dmesg)" gVisor ;;
		no-debug-files) [ ! -e /usr/lib/debug/.build-id ] ;;
		esac
	done
}

@test "the default clock is the best that is allowed, and most of its samples are in the busy function" {
	# It makes no system call, since in gVisor reading a clock can take as long as the work.
	echo 'void work(void) { for (register int i = 0; i < 500000000; i++); } int main(void) { work(); }' | cc -x c -
	prof-record ./a.out
	if has_trait gvisor; then
		[[ $(prof -s) =~ Clock\ +none ]]
		same "$(rows name --top=1)" "<unsampled>"
		prof-record --clock=timer ./a.out
	fi
	! has_trait perf || [[ $(prof -s) =~ Clock\ +perf ]]
	! has_trait timer || [[ $(prof -s) =~ Clock\ +timer ]]
	same "$(rows name --top=1 --match='^[^<]')" work
	within "$(rows samples --match='^work$')" 10 10000
}

@test "stacks lead from the start of its thread to the busy function" {
	prof-record --clock="$CLOCKS" --stacks "$BIN/plain" >told
	prof --format=folded | grep -E '^[^;]+;.*run;work[ ;]' >found
	lacks "$(cat found)" truncated
}

@test "--wall finds where a command waits, and for what; or says what the kernel lacks" {
	if has_trait gvisor; then
		refuses 125 "needs /proc/PID/schedstat" prof-record --wall true
		return
	fi
	prof-record --wall "$BIN/service" waits 2 >told
	has "$(rows state --by=state --time=wait)" pipe-or-socket
	has "$(rows state --by=state --time=wait)" lock
}

@test "--calls gives exact counts, or times and the reason" {
	if has_trait hardened; then
		warns "forbids writing to code" prof-record --calls "$BIN/plain" >told
	elif has_trait aarch64; then
		warns "x86-64" prof-record --calls "$BIN/plain" >told
	else
		HOOKED=1 prof-record --calls "$BIN/plain" >told
	fi
	agrees told
}

@test "slices say when each function ran, and add up to the whole" {
	prof-record --clock="$CLOCKS" "$BIN/stages" 300
	same "$(tsv --timeline | column name | grep -x 'linear\|quadratic' | uniq | xargs)" "linear quadratic"
	same "$(rows self_seconds --from=0 --match=^quadratic)" "$(rows self_seconds --match=^quadratic)"
}

@test "--heap counts the allocations of threads and children exactly, and finds their callers" {
	prof-record --heap "$BIN/allocator" family
	same "$(rows self_count --heap=count --match='^small$')" 140000
	same "$(rows self_count --heap=bytes --match='^small$')" 3360000
	prof --heap --format=folded | grep -E '^[^<;]+;.*;small '
}

@test "--sizes finds the function whose calls grow too fast" {
	prof-record --sizes=8,16,32,64 -o runs "$BIN/stages" '{size}'
	run -1 prof-diff --growth runs
	grep -E '^too-fast +n\^2.0 +calls .* quadratic,' <<<"$output"
}

@test "a running process is recorded, or the refusal names its cause" {
	start_service
	if has_perf_clock; then
		prof-record -p $PID --duration=1 --wall
		same "$(rows name --top=1 --match='^[^<]')" serve
	else
		refuses 125 "perf_event_open" prof-record -p $PID --duration=1
		# At Debian's level no capability short of root's helps.
		! has_trait debian || refuses 125 "needs root, or kernel.perf_event_paranoid at 2" prof-record -p $PID --duration=1
	fi
}

@test "a process that Yama hides is seldom asked about, since the kernel logs each refusal" {
	has_trait yama || skip "no Yama"
	start_service
	warns "kernel.yama.ptrace_scope=0" strace -o refused -e trace=read,pread64 -e status=failed \
		prof-record -p $PID --duration=1 --wall
	within "$(grep -c EPERM refused)" 1 24
}

# The kernel lowers its limit by itself, and prof-record reads it only at the start.
@test "time that the kernel's throttle leaves unsampled is shown, with its cause" {
	has_trait low-rate || skip "the kernel's limit is out of reach"
	echo 100000 >limit
	# shellcheck disable=SC2016
	warns "the kernel held sampling back" unshare --map-root-user --mount sh -c '
		mount --bind limit /proc/sys/kernel/perf_event_max_sample_rate && prof-record -F 25000 "$0" 100' "$BIN/stages"
	has "$(rows name --top=2)" "<unsampled>"
}
