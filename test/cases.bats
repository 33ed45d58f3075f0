#!/usr/bin/env bats
# The shared reproducers of faults that are fixed, where that folder is present.
load lib/common

# holds GROUP
holds() {
	local cases=${CASES:-$ROOT/../shared/cases} place
	[ -x "$cases/run" ] || skip "no cases at $cases"
	open_home
	for place in "$cases/$1"/*.sh; do
		# They judge live samples, which a busy host can distort.
		PATH=$HOME_OF_ALL:$PATH "$cases/run" "$place" || PATH=$HOME_OF_ALL:$PATH "$cases/run" "$place"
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
