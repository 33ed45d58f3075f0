#!/usr/bin/env bats
# The stubs of --calls: their shortcuts for busy arcs, and threads that share their counters.
load lib/common
load lib/record

setup_file() {
	[ "$(uname -m)" = x86_64 ] || return 0
	compile shortcuts shortcuts.c
	compile clones clones.c -pthread -Wl,-z,now
}

setup() {
	[ "$(uname -m)" = x86_64 ] || skip "only x86-64 code is patched"
	cd "$BATS_TEST_TMPDIR" || return
}

@test "arcs that compete for one shortcut, or share a call, are counted exactly" {
	prof-record --calls=arcs "$BIN/shortcuts" rivals
	same "$(rows name,calls --callers=leaf -n)" "left=5000 right=2500 wrap=15000"
	same "$(rows name,calls --callers=wrap -n)" "left=5000 right=10000"
}

@test "a signal at any instruction of a stub is shown the program's own registers" {
	local option
	for option in --calls --calls=arcs; do
		same "$(prof-record $option "$BIN/shortcuts" steps)" "0 wrong"
		same "$(rows name,calls -n --match='^(leaf|wrap)$')" "leaf=400 wrap=200"
	done
}

# blank OPTIONS WAY: a task that is made in that way leaves no count standing.
blank() {
	local options
	read -ra options <<<"$1"
	warns "made by clone" prof-record "${options[@]}" "$BIN/clones" "$2"
	same "$(rows name,calls -z --match='^step$' --module=/clones)" step=
}

@test "counts are blank after a thread or child from the program's own system call" {
	need_perf_clock
	blank --calls brief
	blank --calls=arcs brief
	blank --calls process
	blank --calls fork
}

@test "the timer clock finds such tasks in /proc" {
	blank "--calls --clock=timer" thread
	blank "--calls --clock=timer" process
}

@test "vfork, io_uring's threads and threads that never start leave the counts standing" {
	local options
	for options in --calls --calls=arcs "--calls --clock=timer"; do
		read -ra options <<<"$options"
		prof-record "${options[@]}" "$BIN/clones" harmless
		same "$(rows name,calls --match='^step$')" step=5
	done
}
