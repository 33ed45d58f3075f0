#!/bin/bash
# lint.sh COMPILER_FLAG...: formatting, static analysis and both compilers' warnings, on all code.
set -euo pipefail
cd "$(dirname "$0")/.."

# sources PATTERN...
sources() {
	local pattern
	for pattern; do
		find . \( -path './build*' -o -path ./debian -o -path ./.git \) -prune -o -name "$pattern" -print
	done | sort
}

each() {
	xargs -P "$(nproc)" -I FILE "$@"
}

echo "clang-format"
sources '*.c' '*.h' '*.cc' | xargs clang-format --dry-run -Werror
echo "shellcheck"
{ sources '*.sh' '*.bash' '*.bats' && echo .ci/run; } | xargs shellcheck --external-sources
for compiler in gcc clang; do
	echo "$compiler -Werror"
	sources '*.c' | each "$compiler" "$@" -Irecord/lib -fopenmp -O2 -Werror -c -o /dev/null FILE
	printf '%s\n' record/lib/*.c | grep -vE 'symbols|wrap-[els]' | each "$compiler" "$@" -DPROF_STATIC -O2 -Werror -c -o /dev/null FILE
	printf '%s\n' record/lib/*.c | each "$compiler" "$@" -DPROF_PRELOAD -O2 -Werror -c -o /dev/null FILE
done
echo "clang-tidy"
{
	sources '*.c' | each clang-tidy --quiet FILE -- "$@" -Irecord/lib -fopenmp
	sources '*.cc' | each clang-tidy --quiet FILE -- -Wall -Wextra
} 2>&1 | sed '/ warnings\? generated\.$/d'
