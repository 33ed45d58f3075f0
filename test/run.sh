#!/bin/bash
# Runs the named bats suites, or all, and ends with a line of totals.
set -uo pipefail
cd "$(dirname "$0")" || exit
[ $# -gt 0 ] || set -- *.bats
bats --tap --print-output-on-failure "$@" | awk '
	{ print; fflush() }
	/^ok .* # skip/ { skipped++; next }
	/^ok / { passed++ }
	/^not ok / { failed++ }
	END { printf "%d passed, %d failed%s\n", passed, failed, skipped ? ", " skipped " skipped" : "" }'
