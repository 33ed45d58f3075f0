#!/usr/bin/env bats
# A recording with no samples, as on a kernel where no clock is both allowed and harmless.
load lib/common
load lib/record

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	compile hooked plain.c -p -pthread
	recorder refused
	export HOOKED=1
	setarch --uname-2.6 "${RECORDER[@]}" -o none ./hooked >told 2>said
	setarch --uname-2.6 "${RECORDER[@]}" -o nothing bash -c 'for ((i = 0; i < 50000; i++)); do :; done'
	prof-record -o timed ./hooked >told
}

setup() {
	cd "$BATS_FILE_TMPDIR" || return
	CALLS=$(awk '$2 == "work" { print $3 }' told)
}

@test "functions have calls and blank times in every output, and the reason is given once" {
	same "$(wc -l <said)" 1
	same "$(prof -m none 2>&1 >/dev/null)" "prof:$(cut -d: -f2- said)"
	prof -m none | grep -E "^ +$CALLS +work\$"
	same "$(rows self_seconds,calls -m none --match='^work$')" "=$CALLS"
	within "$(tsv -m none | column self_seconds '<unsampled>')" 0.01 60
	prof -m none --format=json | grep '"name": "work".*"self_seconds": null'
	has "$(prof -m none --format=html)" "<tr><td></td><td></td><td>$CALLS</td><td class=\"name\">work"
	has "$(prof -m none --format=dot)" "work\\n$CALLS calls"
}

@test "a sum with a timed profile has only a part of each function's time, so that is blank too" {
	prof -m none -m timed --sum=both
	same "$(rows self_seconds,calls -m both --match='^work$')" "=$((2 * CALLS))"
}

@test "prof-diff compares only the calls, of the profile and of its saved reports" {
	local side
	prof -m none >none.txt
	prof -m none -x >addresses.txt
	prof -m none -h >bare.txt
	tsv -m none >none.tsv
	for side in none none.txt addresses.txt bare.txt none.tsv; do
		prof-diff $side timed >verdict
		has "$(cat verdict)" "Only call counts could be compared"
	done
	refuses 2 "nothing to compare" prof-diff nothing timed
}
