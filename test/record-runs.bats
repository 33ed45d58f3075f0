#!/usr/bin/env bats
# Recording runs for prof-diff: repeated, in turns and together.
# shellcheck disable=SC2016
load lib/common
load lib/record
load lib/diff

@test "--repeat and --alternate record a directory of runs for each side, in turns" {
	prof-record --repeat=3 -o base --alternate=new echo a ::: echo b >order 2>/dev/null
	same "$(xargs <order)" "a b b a a b"
	same "$(echo base/* new/*)" "base/run-1.out base/run-2.out base/run-3.out new/run-1.out new/run-2.out new/run-3.out"
	prof-record --repeat=2 -o base true 2>/dev/null
	same "$(echo base/*)" "base/run-1.out base/run-2.out"
}

@test "--together runs both at once on one CPU, and tells each its side and number" {
	local clock meet='touch $PROF_RUN.$PROF_SIDE; until [ -e $PROF_RUN.1 ] && [ -e $PROF_RUN.2 ]; do sleep 0.01; done
		grep Cpus_allowed_list /proc/self/status >$PROF_RUN.$PROF_SIDE; echo $$ >pid$PROF_RUN.$PROF_SIDE'
	for clock in $(ways); do
		recorder "$clock"
		rm -f ./[12].[12]
		timeout 20 "${RECORDER[@]}" --repeat=2 -o base --together=new sh -c "$meet" ::: sh -c "$meet"
		cmp 1.1 1.2 && cmp 2.1 2.2
		grep -qE ':\s+[0-9]+$' 1.1
		same "$(echo base/* new/*)" "base/run-1.out base/run-2.out new/run-1.out new/run-2.out"
	done
}

@test "who starts first alternates, and --cpus shares more" {
	need strace
	ASAN_OPTIONS=detect_leaks=0 strace -f -o log -e trace=execve prof-record --repeat=3 -o a --together=b /bin/true ::: /bin/echo
	same "$(grep -oE '"/bin/(true|echo)", \[' log | tr -d '",[' | xargs -n 1 basename | xargs)" "true echo echo true true echo"
	same "$(prof-record --cpus=8000 -o a --together=b nproc ::: true)" "$(nproc)"
	refuses 125 "--cpus is for --together" prof-record --cpus=2 true
	refuses 125 "choose one" prof-record --together=a --alternate=b true ::: true
}

# bats test_tags=plain-only
@test "recorded pairs are known as pairs, under each clock, and a slower side fails" {
	compile old refactored.c -DROUNDS=35
	compile new refactored.c -DROUNDS=35 -DSTORE=4
	local clock
	for clock in $(ways); do
		recorder "$clock"
		"${RECORDER[@]}" --repeat=3 -o base --together=new "$BIN/old" ::: "$BIN/new"
		judged base new
		has "$output" "in pairs"
		likely has "${lines[0]}" Regression
		likely grep -x "slower .* store" <<<"${lines[2]}"
		lacks "$(prof-diff base base)" "in pairs"
	done
}

@test "--repeat takes a time" {
	prof-record --repeat=1ms -o once sleep 0.01
	same "$(echo once/*)" once/run-1.out
	prof-record --repeat=1s -o a --together=b sleep 0.1 ::: true
	within "$(find a -type f | wc -l)" 2 9
	same "$(ls a)" "$(ls b)"
	refuses 125 "takes a time" prof-record --repeat=0s true
}

@test "two copies that want one file draw a warning, and are trouble for prof-diff" {
	run -1 prof-record -o a --together=b mkdir port ::: mkdir port
	has "$output" "choose it by PROF_SIDE, or use --alternate"
	refuses 2 "ended with status 1" prof-diff a b
}

@test "a profile says how its command ended" {
	prof-record -o fine true
	run -3 prof-record -o failed sh -c 'exit 3'
	run -137 prof-record -o killed sh -c 'kill -9 $$'
	prof-record -o late sh -c 'until cp late.partial early 2>/dev/null; do sleep 0.05; done'
	refuses 2 "failed ended with status 3" prof-diff fine failed
	refuses 2 "killed by signal 9" prof-diff fine killed
	refuses 2 "early is an unfinished recording" prof-diff late early
}

@test "each run gets the same input: from a file, a pipe or a socket" {
	seq 300000 >lines
	local plan sum
	sum=$(tail -n +2 lines | cksum)
	for plan in --alternate --together; do
		local record=(prof-record --repeat=2 -o a "$plan=b" cksum ::: cksum)
		{ read -r && "${record[@]}" >from-file; } <lines
		tail -n +2 lines | "${record[@]}" >from-pipe
		tail -n +2 lines | python3 -c 'import socket, subprocess, sys
ours, theirs = socket.socketpair()
child = subprocess.Popen(sys.argv[1:], stdin=theirs)
ours.sendall(sys.stdin.buffer.read()); ours.close(); sys.exit(child.wait())' "${record[@]}" >from-socket
		same "$(cat from-* | uniq -c | xargs)" "12 $sum"
	done
}

@test "a pipe that no run reads is left alone, and one without end is read as far as needed" {
	same "$(seq 3 | { prof-record --repeat=2 -o a sleep 0.02 && xargs; })" "1 2 3"
	mkfifo idle
	timeout 20 prof-record --repeat=2 -o a true <>idle
	same "$(yes | timeout 20 prof-record --repeat=2 -o a head -c 300000 | wc -c)" 600000
}

@test "input that cannot be kept is refused" {
	run -125 bash -c 'seq 1000000 | (ulimit -f 200; prof-record --repeat=2 -o a wc -l)'
	has "$output" "cannot give each run the same standard input"
	same "$(ls a)" ""
}
