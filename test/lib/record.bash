# For suites that record programs from programs/, which print their own truth (see truth.h).
PROGRAMS=$TESTS/programs
BIN=$BATS_FILE_TMPDIR

# compile OUTPUT SOURCE [FLAG...]: into $BIN, with $COMPILER or cc.
compile() {
	"${COMPILER:-cc}" -O2 -g -D_GNU_SOURCE -I"$ROOT/record/lib" -o "$BIN/$1" "$PROGRAMS/$2" "${@:3}"
}

compile_plugins() {
	local name
	for name in alpha beta; do
		compile "$name.so" plugin.c -pg -fPIC -shared -DWORK="${name}_work"
	done
}

# Asked of the kernel, not of prof-record, so that a broken clock fails instead of being skipped.
has_perf_clock() {
	[ -x "$BIN/may-perf" ] || COMPILER=cc compile may-perf may-perf.c
	"$BIN/may-perf"
}

need_perf_clock() {
	has_perf_clock || skip "perf_event_open is refused here"
}

# The ways to record: each clock, and the default where perf_event_open is refused.
clocks() {
	if has_perf_clock; then echo perf; fi
	echo timer refused
}

# recorder CLOCK: sets RECORDER to the command that records so.
recorder() {
	RECORDER=(prof-record --clock="$1")
	if [ "$1" = refused ]; then
		[ -x "$BIN/refuse-perf" ] || COMPILER=cc compile refuse-perf refuse-perf.c
		RECORDER=("$BIN/refuse-perf" prof-record)
	fi
}

# agrees TRUTH_FILE [PROF_ARGUMENT...]: calls are as told exactly, and time loosely.
# With COMPARE=total_seconds the times are inclusive, and calls are not compared.
agrees() {
	local wrong=0
	prof --format=tsv "${@:2}" >report.tsv
	awk -v measure="${COMPARE:-self_seconds}" '
		FILENAME != "report.tsv" { if ($1 == "truth") { calls[$2] += $3; time[$2] += $4 } next }
		{ split($0, field, "\t") }
		FNR == 1 { for (i in field) at[field[i]] = i; next }
		{ got_calls[field[1]] += field[at["calls"]]; got_time[field[1]] += field[at[measure]] }
		END {
			for (name in calls) {
				told++
				error = got_time[name] - time[name]
				miscounted = measure == "self_seconds" && got_calls[name] != calls[name]
				if (miscounted || (time[name] && error ^ 2 > (0.025 + 0.2 * time[name]) ^ 2)) {
					printf "%s: told %.0f calls in %s s, got %.0f in %s s\n", name,
						calls[name], time[name], got_calls[name], got_time[name]
					wrong = miscounted || wrong == 1 ? 1 : 3
				}
			}
			exit told ? wrong : 1
		}' "$1" report.tsv || wrong=$?
	[ $wrong = 0 ] || head -n 15 report.tsv
	[ $wrong != 3 ] || missed_by_chance
	[ $wrong = 0 ]
}

# exact COMMAND...: with every clock it exits with $STATUS (0), and its profile tells the truth.
# $ALSO names a further check of each profile.
exact() {
	local clock got
	for clock in $(clocks); do
		echo "with $clock"
		recorder "$clock"
		rm -f mon.out
		got=0
		"${RECORDER[@]}" "$@" >told 3>&- 4>&- || got=$?
		same "$got" "${STATUS:-0}"
		agrees told
		[ ! -e gmon.out ]
		"${ALSO:-true}"
	done
}

# wait_until COMMAND...
wait_until() {
	local try
	for ((try = 0; try < 1000; try++)); do
		"$@" && return
		sleep 0.02
	done
	false
}

# Sets OLD_GLIBC to the flags that build with glibc 2.28, for a program that then runs with it.
need_old_glibc() {
	local old=$ROOT/build/sysroot/x86_64-conda-linux-gnu/sysroot
	[ -d "$old" ] || skip "no glibc 2.28; make deps-dev installs it with micromamba"
	# shellcheck disable=SC2034
	OLD_GLIBC=(--sysroot="$old" -B"$old/usr/lib64" -L"$old/usr/lib64" -L"$old/lib64"
		"-Wl,--dynamic-linker=$old/lib64/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath,$old/lib64")
}
