#!/usr/bin/env bats
# The shared reproducers of faults that are fixed, where that folder is present.
load lib/common

# holds GROUP
holds() {
	local cases=${CASES:-$ROOT/../shared/cases} place try
	[ -x "$cases/run" ] || skip "no cases at $cases"
	open_home
	for place in "$cases/$1"/*.sh; do
		# They judge live samples, which a busy host can distort.
		for try in 1 2; do
			run env PATH="$HOME_OF_ALL:$PATH" "$cases/run" "$place"
			[ "$status" != 0 ] || break
			echo "# missed in try $try of 2: ${lines[0]}" >>"${MISSES:-/dev/stderr}"
		done
		same "$status" 0
		[[ ${lines[0]} != skip* ]] || echo "# ${lines[0]}" >&3
	done
}

@test "the recorder's cases hold" {
	holds recorder
}

@test "the core's cases hold" {
	holds core
}

@test "the gate's cases hold" {
	holds gate
}

@test "the cases of --calls hold" {
	[ "$(uname -m)" = x86_64 ] || skip "only x86-64 code is patched"
	holds calls
}

@test "the cases of services hold" {
	holds services
}

@test "the cases of names hold" {
	holds names
}
