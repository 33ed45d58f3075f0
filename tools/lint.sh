#!/bin/bash
# lint.sh COMPILER_FLAG...: the layers, formatting, static analysis and both compilers' warnings, on all code.
# STRICT_BUILD may name a build directory that gcc has just made with -O2 -Werror. Its objects are not compiled again.
set -euo pipefail
cd "$(dirname "$0")/.."

objects=$(mktemp -d)
trap 'rm -r "$objects"' EXIT
# How far the analyser follows paths from each function; this is its own default.
depth=(-Xclang -analyzer-config -Xclang "max-nodes=${ANALYSER_NODES:-225000}")
includes=(-Iagent -isystem /usr/include/cjson)
strict=("${includes[@]}" -fopenmp -Werror)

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

# tidy COMPILER_FLAG... <files: several files to a process, since clang-tidy is slow to start.
tidy() {
	xargs -P "$(nproc)" -n 12 bash -c "clang-tidy --quiet \"\$@\" -- ${*@Q}" bash
}

echo "clang-format"
sources '*.c' '*.h' '*.cc' | xargs clang-format --dry-run -Werror
echo "shellcheck"
{ sources '*.sh' '*.bash' '*.bats' && echo .ci/run; } | xargs shellcheck --external-sources
echo "gcc -Werror"
sources '*.c' | grep -vE '^\./agent/patch/' | sed 's|^\./||; s|\.c$||' >"$objects/all"
xargs dirname <"$objects/all" | sort -u | (cd "$objects" && xargs mkdir -p)
while read -r file; do
	if [ -n "${STRICT_BUILD-}" ] && [ -f "$STRICT_BUILD/obj/$file.o" ]; then
		cp "$STRICT_BUILD/obj/$file.o" "$objects/$file.o"
	else
		echo "$file"
	fi
done <"$objects/all" | each gcc "$@" "${strict[@]}" -O2 -c -o "$objects/FILE.o" FILE.c
echo "clang -Werror"
sed 's/$/.c/' "$objects/all" | xargs -P "$(nproc)" -n 32 clang "$@" "${strict[@]}" -O2 -fsyntax-only -fintegrated-cc1
echo "the agent's other forms"
for compiler in "gcc -c -o /dev/null" "clang -fsyntax-only"; do
	read -ra compiler <<<"$compiler"
	find agent -name '*.c' | grep -vE 'heap|patch|symbols|wrap/[els]' | each "${compiler[@]}" "$@" "${strict[@]}" -O2 -DPROF_STATIC FILE
	find agent -name '*.c' | each "${compiler[@]}" "$@" "${strict[@]}" -O2 -DPROF_PRELOAD FILE
done
echo "layers"
rm -r "$objects"/{test,bench,demo,doc,agent}
python3 -B tools/layers.py "$objects"
echo "clang-tidy"
{
	sed 's/$/.c/' "$objects/all" | tidy "$@" "${depth[@]}" "${includes[@]}" -fopenmp
	printf '%s\n' agent/patch/*.c | tidy "$@" "${depth[@]}" -DPROF_PRELOAD
	sources '*.cc' | tidy "${depth[@]}" -Wall -Wextra -std=gnu++17 -fsized-deallocation
} 2>&1 | sed '/ warnings\? generated\.$/d'
