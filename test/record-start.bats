#!/usr/bin/env bats
# How a program starts under --calls: the planning of its patches, and their applying.
load lib/common
load lib/record

setup() {
	[ "$(uname -m)" = x86_64 ] || skip "only x86-64 code is patched"
	cd "$BATS_TEST_TMPDIR" || return
}

@test "the quick decoding of a module agrees with Zydis on random instructions" {
	# shellcheck disable=SC2086
	compile outlines outlines.c -I"$ROOT" ${SANITIZE-} "$BUILD/core.a" -lZydis -lz
	"$BIN/outlines"
}

# bats test_tags=plain-only
@test "slow planning shows its progress on a terminal, and clears it before the command writes" {
	compile slow-plans.so slow-plans.c -shared -fPIC
	LD_PRELOAD=$BIN/slow-plans.so python3 -S -c 'import pty, sys
pty.spawn(sys.argv[1:])' prof-record --calls echo hello </dev/null >seen
	has "$(cat seen)" "prof-record: preparing to count calls "
	has "$(cat seen)" $'\r\033[Khello'
	lacks "$(sed -n '/hello/,$p' seen | sed 's/.*hello//')" preparing
}

@test "if a module's last edit does not fit, the earlier ones are undone" {
	compile altered altered.c -fno-toplevel-reorder -fno-reorder-functions
	run -0 --separate-stderr prof-record --calls "$BIN/altered"
	same "$output" 2007
	has "$(prof --uncounted 2>&1)" "its code in memory is not that of its file"
}
