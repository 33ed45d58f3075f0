#!/usr/bin/env bats
# The stubs of --calls: their shortcuts for busy arcs, and threads that share their counters.
load lib/common
load lib/record

setup_file() {
	[ "$(uname -m)" = x86_64 ] || return 0
	compile shortcuts shortcuts.c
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
