#!/usr/bin/env bats
# prof-record --wall, and reporting on waits.
load lib/common
load lib/record

setup_file() {
	compile service service.c -pthread
	"$BUILD/prof-record" --wall -o "$BIN/waits.out" "$BIN/service" waits 0.5 >"$BIN/told"
}

# is_true TOLD [PROF_ARGUMENT...]: each function's wall time is within a tenth of its own clock.
is_true() {
	prof --format=tsv --time=wall "${@:2}" >report.tsv
	same "$(wc -l <"$1")" 6
	while read -r name told; do
		echo "$name"
		sampled "$(awk "BEGIN { print $(column self_seconds "$name" <report.tsv | total) / $told }")" 0.9 1.1
	done <"$1"
}

@test "each function's wall time is that of its own clock, for an ordinary user" {
	open_home "$BIN/service"
	cd "$HOME_OF_ALL"
	user=()
	[ "$(id -u)" != 0 ] || user=("${AS_NOBODY[@]}")
	for clock in $(clocks); do
		"${user[@]}" ./prof-record --clock="$clock" --wall ./service waits 2 >told
		is_true told
	done
}

@test "with --stacks a wait has its callers, also through frames that need a frame pointer" {
	compile framed service.c -pthread -fno-omit-frame-pointer -O1
	compile static service.c -pthread -static
	for program in service framed static; do
		prof-record --wall --stacks "$BIN/$program" waits 0.3 >told
		prof --time=wait --format=folded >folded
		grep -q '^_start;.*;main;waits;nap [0-9]*$' folded
		grep -q ';contend;queue_up [0-9]*$' folded
	done
}

@test "the waits of a running process are recorded, however many threads are idle" {
	need_perf_clock
	# Under strict overcommit, a thousand stacks of the usual size would be refused.
	prlimit --stack=262144 "$BIN/service" pool 20 >told 3>&- &
	wait_until grep -q ready told
	prof-record -p $! --wall --duration=0.5
	kill $!
	wall=$(rows elapsed_seconds --usage)
	sampled "$(awk "BEGIN { print $(rows self_seconds --time=wait --match=idle) / 1000 / $wall }")" 0.8 1.1
	same "$(rows name --time=wait --thread=$! --top=1)" nap
	within "$(prof --format=tsv --time=wait --match=idle --from=0.25 --to=0.375 | column self_seconds | total)" 124.99 125.01
	prof --sum=late.out --from=0.25 2>/dev/null
	within "$(prof --format=tsv -m late.out --time=wait --match=idle --to=0.375 | column self_seconds | total)" 124.99 125.01
}

@test "--by=state tells the kinds of waiting apart" {
	states=$(rows name,state -m "$BIN/waits.out" --by=state)
	for pair in nap=sleep queue_up=lock take=pipe-or-socket watch=poll work=running; do
		has "$states" $pair
	done
	prof-record --wall sh -c 'sleep 0.2; true'
	same "$(rows name --by=state-totals --top=2 --sort=time | tr ' ' '\n' | sort | xargs)" "child sleep"
	lacks "$(rows state -m "$BIN/waits.out" --by=state --time=wait)" running
}

@test "a wait for a thread to end is no lock" {
	echo '#include <pthread.h>
#include <unistd.h>
static void *nap(void *p) { usleep(150000); return p; }
int main(void) { pthread_t t; pthread_create(&t, 0, nap, 0); pthread_join(t, 0); }' >join.c
	cc -pthread -o join join.c
	prof-record --wall ./join
	same "$(rows state --time=wait --by=state --match='^main$' --top=1)" child
}

@test "CPU time stays the default, and the text says what else there is" {
	cp "$BIN/waits.out" mon.out
	same "$(rows name --top=1)" work
	[[ $(prof | tail -n 1) =~ ^Threads\ also\ waited\ for\ [0-9.]+\ s\;\ --time=wait ]]
	lacks "$(prof --time=wall)" "also waited"
	py 'import json
j = json.loads(subprocess.check_output(["prof", "--format=json", "--time=wait"]))
same((j["time"], j["totals"]["seconds_waited"]), ("wait", j["totals"]["self"]))'
	prof >saved.txt
	prof-diff saved.txt saved.txt
	for time in cpu wait wall; do
		prof --time=$time --format=tsv | column self_seconds | total
	done | xargs | awk '{ exit ($1 + $2 - $3) ^ 2 > 1e-12 }'
}

@test "every export, --sum and prof-diff take --time" {
	cp "$BIN/waits.out" mon.out
	for format in csv json html folded callgrind dot; do
		has "$(prof --format=$format --time=wait)" queue_up
	done
	prof --format=pprof --time=wait | gunzip | grep -aq queue_up
	prof --sum=all.out -m mon.out -m mon.out
	one=$(rows self_seconds --time=wait --match=nap)
	within "$(awk "BEGIN { print $(rows self_seconds -m all.out --time=wait --match=nap) / $one }")" 1.999 2.001
	same "$(rows name -m all.out --top=1)" work
	prof --sum=cpu.out --time=cpu
	same "$(rows name -m cpu.out --time=wait)" ""
	prof-record --wall -o longer.out "$BIN/service" waits 1.2 >told
	run -1 prof-diff --time=wait mon.out longer.out
	has "$output" take
	prof-diff --time=wait mon.out mon.out
}

@test "threads and processes are chosen by name or id, and have totals" {
	cp "$BIN/waits.out" mon.out
	same "$(rows name --time=wait --thread='^pool$' --min-percent=10 --sort=name)" "hold queue_up"
	lacks "$(rows name --time=wait --not-thread=pool)" queue_up
	same "$(rows name --by=thread-totals --time=wall --sort=name --exclude='^<')" "pool pool service service"
	pid=$(rows process --by=process-totals --match=service)
	same "$(rows name --process="1,$pid" --top=1)" work
	has "$(prof --by=process-totals)" "$pid"
	refuses 1 "no thread that fits" prof --not-process=service
	refuses 1 "given once" prof --thread=a --thread=b
}

@test "a run that mostly waits is told of --wall, and a profile without waits says so" {
	warns "--wall" prof-record sleep 0.5
	refuses 1 "record with prof-record --wall" prof --time=wait
}

@test "the kept sample of a profile with waits and folded code opens, whole" {
	same "$(rows name,state -m "$TESTS/versions/waits-1.out" --by=state --top=1)" nap=sleep
	has "$(prof -m "$TESTS/versions/waits-1.out" --shared)" twin
}
