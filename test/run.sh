#!/bin/bash
# Runs the named bats suites, or all, one on each CPU, and ends with a line of totals.
# A build with sanitizers leaves out the cases tagged plain-only. Those are slow, and chiefly test the agent, which is
# never sanitized, or the build, the docs or statistics.
set -uo pipefail
cd "$(dirname "$0")" || exit
# The slowest start first, so that no CPU is left waiting for them at the end.
[ $# -gt 0 ] || mapfile -t suites < <(printf '%s\n' {page,real-program,install,options,bad-input,record-*,*}.bats | awk '!seen[$0]++')
logs=$(mktemp -d)
trap 'rm -r "$logs"' EXIT
export MISSES=$logs/misses
touch "$MISSES"
export COMPILED=${COMPILED:-$logs/compiled}
mkdir -p "$COMPILED"
# The suites start Python a thousand times, and a version manager's wrapper takes longer than it does.
mkdir "$logs/bin"
ln -s "$(python3 -c 'import sys; print(sys.executable)')" "$logs/bin/python3"
PATH=$logs/bin:$PATH

# shellcheck disable=SC2016
printf '%s\0' "${suites[@]}" "$@" | xargs -0 -n 1 -P "$(nproc)" bash -c '
	log=$(mktemp -p "$0")
	TIMEFORMAT="# $1 took %1R s, and of CPU time %1U s user and %1S s system"
	{ time bats --tap --timing --print-output-on-failure ${SANITIZE:+--filter-tags !plain-only} "$1"; } >"$log" 2>&1 ||
		grep -q "^not ok" "$log" || echo "not ok $1 could not be run" >>"$log"
	flock "$0" sed "s|^1\.\.[0-9]*$|# $1|" "$log"' "$logs" | awk '
	{ print; fflush() }
	/^ok .* # skip/ { skipped++; next }
	/^ok / { passed++ }
	/^not ok / { failed++ }
	END {
		while ((getline miss <ENVIRON["MISSES"]) > 0)
			print miss
		printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped
		exit failed || !(passed + skipped)
	}'
