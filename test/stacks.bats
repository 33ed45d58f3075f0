#!/usr/bin/env bats
# prof-record --stacks, on optimised code without frame pointers.
load lib/common
load lib/record

setup_file() {
	compile calltree calltree.c -fomit-frame-pointer -pthread
	compile alpha.so plugin.c -fPIC -shared
}

nearly_all_whole() {
	prof --format=folded >folded
	sampled "$(awk '{ all += $NF } /^<(truncated|unwind)/ { broken += $NF } END { print broken / all }' folded)" 0 0.05
}

@test "inclusive times are true through libc, recursion and a signal frame" {
	COMPARE=total_seconds ALSO=nearly_all_whole exact --stacks "$BIN/calltree"
	grep -q '^_start;.*;main;through_libc;.*compare_slowly.*;leaf ' folded
	grep -q '^_start;.*;main;through_signal;.*on_signal.*;leaf ' folded
}

@test "inclusive times are true while other threads throw, dlopen and malloc" {
	need c++
	c++ -O2 -fomit-frame-pointer -pthread -o storm -x c++ "$PROGRAMS/sampled/calltree.c"
	cp "$BIN/alpha.so" .
	QUIET=1 COMPARE=total_seconds ALSO=nearly_all_whole exact --stacks ./storm storm
}

@test "a stack deeper than the copied slice is marked and counted" {
	for clock in $(ways); do
		recorder "$clock"
		"${RECORDER[@]}" --stacks "$BIN/calltree" deep
		COMPARE=total_seconds took '<truncated-stack>' 0.1
		[[ $(prof -s) =~ Cut\ stacks\ +[1-9] ]]
	done
}

build_frames() {
	[ "$(uname -m)" = x86_64 ] || skip "the frames are x86-64's"
	[ -x "$BIN/frames" ] || compile frames frames.c -fomit-frame-pointer -fno-stack-clash-protection
}

# reaches_main SCENARIO: with each clock, nearly all its stacks are whole, or the share LEAST.
reaches_main() {
	build_frames
	for clock in $(clocks); do
		prof-record --clock="$clock" --stacks "$BIN/frames" "$1"
		prof --format=folded >folded
		sampled "$(awk '/^<(system|unsampled)/ { next } { all += $NF } /;main;/ { whole += $NF }
			END { print whole / all }' folded)" "${LEAST:-0.9}" 1
		"${ALSO:-true}"
	done
}

@test "stacks pass through a large frame whose pages were never touched" {
	reaches_main roomy
}

callers_are_right() {
	grep -q ';left;vast;left_leaf' folded
	grep -q ';right;vast;right_leaf' folded
	[ "$(grep -cE ';left;.*right_leaf|;right;.*left_leaf' folded)" = 0 ]
}

@test "stacks pass through a frame that is larger than the kernel's copy, to the true caller" {
	ALSO=callers_are_right reaches_main vast-once
	ALSO=callers_are_right reaches_main vast-often
	ALSO=callers_are_right LEAST=0.1 reaches_main vast-in-bursts
}

@test "stacks pass through such frames of a recursive function, with frame pointers or without" {
	need_perf_clock
	build_frames
	compile framed frames.c -fno-omit-frame-pointer -fno-stack-clash-protection
	for program in frames framed; do
		prof-record --stacks "$BIN/$program" vast-nested
		prof --format=folded >folded
		callers_are_right
		grep -q ';main;.*vast;.*vast;.*left;vast;left_leaf' folded
		[ "$(grep -cE '(vast;.*){4}' folded)" = 0 ]
	done
}

@test "callers are not taken from another copy for a coroutine, or once a thread is seen to swap its stacks" {
	need_perf_clock
	build_frames
	prof-record --stacks "$BIN/frames" vast-swapped
	prof --format=folded >folded
	grep -q '^<truncated-stack>;vast;' folded
	same "$(grep -c '_coroutine;vast;' folded)" 0
	prof-record --stacks "$BIN/frames" vast-swapped-rooted 2>said
	grep -q 'swaps its stacks' said
	prof --format=folded >folded
	sampled "$(awk '{ all += $NF } /left_coroutine;.*right_leaf|right_coroutine;.*left_leaf/ { wrong += $NF }
		END { print wrong / all }' folded)" 0 0.15
}

@test "a wait's stack passes through a frame that is larger than the kernel's copy" {
	build_frames
	prof-record --stacks --wall "$BIN/frames" vast-asleep
	prof --time=wait --format=folded | grep -q ';main;.*vast '
}

@test "stacks pass through hand-written code with no unwind rules" {
	reaches_main by-hand
	grep -q ';main;.*hand_written;by_hand ' folded
}

@test "code with no rules is not taken for the outermost frame because its frame pointer is 0" {
	build_frames
	prof-record --stacks "$BIN/frames" nameless
	prof --format=folded >folded
	grep -q '^<unwind-failed>;<unknown> ' folded
}

@test "stacks pass through Python's trampolines" {
	reaches_main python
	grep -qE ';python(;_PyEval_EvalFrameDefault;<unknown>){4};_PyEval_EvalFrameDefault;leaf ' folded
}

@test "inclusive figures say how much is cut, whatever the filter" {
	prof-record --stacks "$BIN/calltree" deep
	for view in --total --callers=leaf --format=tsv; do
		warns "stacks that end too soon" prof "$view" --match='^main$'
	done
	same "$(prof 2>&1 >/dev/null)" ""
}

@test "callers and callees show measured time beside exact counts" {
	compile counted calltree.c -p -pthread
	prof-record --stacks "$BIN/counted"
	prof --callers=light --format=tsv >callers
	same "$(column calls heavy <callers) $(column calls main <callers)" "1 1"
	COMPARE=total_seconds took heavy 0.05 --callers=light
	COMPARE=total_seconds took leaf 0.2 --callees=heavy
	same "$(prof --callees=heavy | head -n 1)" " Seconds   Total  #Calls  Callee"
	same "$(prof --sort=total --match='^(main|heavy|light)$' --format=tsv | column name | xargs)" "main heavy light"
	has "$(prof --total)" "Cumsecs   Total %Total  #Calls"
}

@test "the profile holds no stack contents" {
	SECRET=correct-horse-battery prof-record --stacks --stack-bytes=60000 "$BIN/calltree"
	run -1 grep -c correct-horse mon.out
}

@test "inclusive time is never made up from call counts" {
	compile counted calltree.c -p -pthread
	prof-record "$BIN/counted" deep
	refuses 1 "record with --stacks" prof --total
	same "$(prof --callers=leaf | head -n 1)" "  #Calls  Caller"
}
