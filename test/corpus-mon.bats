#!/usr/bin/env bats
# The Solaris conformance corpus.
load lib/common

@test "every case of the mon.out corpus gives its status, bytes and message" {
	need_corpus mon-out
	local name dir args wanted stdout message got cases=0 failed=
	while IFS=$'\t' read -r name dir args wanted stdout message _; do
		read -ra words <<<"$args"
		got=0
		(cd "$CORPUS/mon-out/$dir" && timeout 20 prof "${words[@]}") >out 2>err || got=$?
		[ "$stdout" = - ] && stdout=/dev/null || stdout=$CORPUS/mon-out/$stdout
		if [ "$got" != "$wanted" ] || ! diff "$stdout" out ||
			{ [ "$message" != - ] && ! grep -qF -- "$message" err; }; then
			failed+=" $name"
			cat err
		fi
		cases=$((cases + 1))
	done < <(tail -n +2 "$CORPUS/mon-out/cases.tsv")
	same "$failed" ""
	within "$cases" 116 9999
}
