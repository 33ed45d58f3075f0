#!/bin/bash
# run.sh BUILD: compiles, records and reports the demo in BUILD/demo, showing each command.
set -eu
source=$(cd "$(dirname "$0")" && pwd)
PATH=$(cd "$1" && pwd):$PATH
mkdir -p "$1/demo"
cd "$1/demo"
cp "$source"/*.[ch] .
read -ra cc <<<"${CC:-cc}"

show() {
	echo "\$ $*"
	"$@"
}

flags=(-O2 -g)
[ "$(uname -m)" = x86_64 ] || flags+=(-pg)
show "${cc[@]}" "${flags[@]}" -fPIC -shared -o libprimes.so primes.c
show "${cc[@]}" "${flags[@]}" -pthread main.c ./libprimes.so
show prof-record --calls ./a.out
show prof --unit=ns --top=5
