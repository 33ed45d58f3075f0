#!/usr/bin/env bats
# Each export, loaded in its real consumer.
load lib/common

FLAMEGRAPH=/usr/share/perl5/Devel/NYTProf/flamegraph.pl

# One second: main calls alpha, which recurses, and both call an oddly named function.
setup() {
	cd "$BATS_TEST_TMPDIR" || return
	py 'from perfdata import *
elf.write("a.out", [("main", MAIN, 256), ("alpha", ALPHA, 256), (b"</script><img src=x onerror=fail()>;\"\\\n\xff", BETA, 256)])
d = PerfData(layout=IP | TID | TIME | CALLCHAIN).comm("prog", execs=True).mmap("a.out", BASE, SIZE)
for n, chain in (500, [ALPHA, ALPHA + 9, MAIN + 9]), (300, [BETA, ALPHA + 9, MAIN + 9]), (150, [BETA, MAIN + 9]), (50, [MAIN]):
    for _ in range(n):
        d.sample(chain[0], 5, chain=[IN_USER, *chain])
d.write()
Mon().calls([(MAIN + 9, ALPHA, 7), (ALPHA + 9, ALPHA, 70), (ALPHA + 9, BETA, 2), (MAIN + 9, BETA, 1)]).write("calls")'
	prof -m perf.data -m calls --sum=mon.out
}

@test "go tool pprof reads time, inclusive time and calls" {
	need go
	export HOME=$PWD
	prof --format=pprof --output=out.pb.gz
	gzip -t out.pb.gz
	go tool pprof -top -unit=ms out.pb.gz >top
	has "$(cat top)" "100% of 1000ms total"
	same "$(awk '$NF == "alpha" { print $1, $4 }' top)" "500ms 800ms"
	same "$(go tool pprof -top -sample_index=calls out.pb.gz | awk '$NF == "alpha" { print $1 }')" 77
	prof-record sh -c 'for i in $(seq 20000); do :; done'
	prof --format=pprof >real.pb.gz
	has "$(go tool pprof -raw real.pb.gz)" "$(readelf -n "$(command -v sh)" | awk '/Build ID/ { print $3 }')"
}

@test "callgrind_annotate reads self and inclusive time" {
	need callgrind_annotate
	prof --format=callgrind >out
	callgrind_annotate --auto=no out >self 2>complaints
	same "$(cat complaints)" ""
	has "$(grep 'PROGRAM TOTALS' self)" "1,000,000,000"
	has "$(grep ':alpha' self)" "500,000,000"
	has "$(callgrind_annotate --auto=no --inclusive=yes out | grep ':alpha')" "800,000,000"
}

@test "flamegraph.pl reads the folded stacks" {
	[ -f "$FLAMEGRAPH" ] || not_installed flamegraph.pl
	prof --format=folded | perl "$FLAMEGRAPH" >out.svg 2>complaints
	same "$(cat complaints)" ""
	has "$(grep -o '<title>[^<]*' out.svg)" "all (1,000,000,000 samples, 100%)"
	has "$(grep -o '<title>[^<]*' out.svg)" "alpha (800,000,000 samples, 80.00%)"
}

@test "Graphviz reads the call graph" {
	need dot
	prof --format=dot >out.dot
	dot -Tplain out.dot >plain 2>complaints
	same "$(cat complaints)" ""
	same "$(grep -c '^node' plain) $(grep -c '^edge' plain)" "3 4"
	has "$(grep '^node.*alpha' plain)" "77 calls"
	lacks "$(dot -Tsvg out.dot)" "<img"
}
