#!/usr/bin/env bats
# callgrind.out and cachegrind.out.
load lib/common

# lines LINE...: writes them to the file cg.
lines() {
	printf '%s\n' "$@" >cg
}

# main (30 Ir) calls work (700) 3 times, which calls copy (270) in a library 5 times.
example() {
	cat >cg <<-'EOF'
		# callgrind format
		version: 1
		creator: callgrind-3.19.0
		pid: 42
		cmd:  ./app input
		part: 1

		desc: Trigger: Program termination
		positions: instr line
		event: Cost = Ir + 10 Dr + 100 * Dw : An estimate
		events: Ir Dr Dw
		summary: 1000 12 1

		ob=(1) /bin/app
		fl=(1) app.c
		fn=(1) main
		0x1000 1 10 2
		cfn=(2) work
		calls=3 +0x100 +2
		+4 +1 970 10 1
		* * 20

		fn=(2)
		0x1100 3 400
		jfi=(2) inline.h
		jcnd=1/2 +8 90
		* *
		fi=(2)
		+8 +87 200 10
		fe=(1)
		jump=1 -8 3
		+1 -86
		cob=(2) /lib/libc.so
		cfi=(3) copy.c
		cfn=(3) copy
		calls=5 0x50 7
		* * 270 0 1
		+2 * 0x64

		ob=(2)
		fl=(3)
		fn=(3)
		0x50 7 270 0 1

		totals: 1000 12 1
	EOF
}

cachegrind_example() {
	lines 'desc: I1 cache: 32768 B' 'cmd: sh -c first' 'second=2' '3' 'events: Ir Dr ' fl=a.c fn=f '1 10 .' \
		fl=a.h fn=f '9 5 1' 'fl=???' 'fn=???' '0 2 0' 'summary: 17 1'
}

@test "self costs and calls are exact, and what a call cost is not the caller's own" {
	example
	same "$(rows name,module,self_count,calls,unit,samples -m cg 2>&1)" \
		"work=/bin/app=700=3=Ir= copy=/lib/libc.so=270=5=Ir= main=/bin/app=30==Ir="
	same "$(rows name,calls -m cg --callers=copy)" "work=5"
	run prof -s -m cg
	has "$output" "Counting Ir"
	has "$output" "./app input"
}

@test "lines follow relative positions and inlined files" {
	example
	same "$(rows file,line,self_count -m cg --by=line)" \
		"app.c=3=400 copy.c=7=270 inline.h=90=200 app.c=4=100 app.c=2=20 app.c=1=10"
	printf '%s\n' one two three four >app.c
	run -0 prof -m cg --annotate=work
	[[ $output =~ 400[.0]*\ +3\ +three ]]
}

@test "--event picks a recorded or a derived event, and lists them" {
	example
	same "$(rows name,self_count,unit -m cg --event=Dr)" "work=10=Dr main=2=Dr copy=0=Dr"
	same "$(rows name,self_count -m cg --event=Cost)" "work=800 copy=370 main=50"
	refuses 1 "cg: no event named Bc; it has Ir, Dr, Dw, Cost" prof -m cg --event=Bc
	lines 'event: X = A + Z' 'events: A' fn=f '1 1'
	refuses 2 "X = A + Z is not a sum of recorded events" prof -m cg --event=X
}

@test "a fault in one event does not spoil the others" {
	lines 'event: Twice = 2 Memory' 'events: Time Memory Hits' fn=f '1 5 -3 1' 'totals: 5 0 2'
	same "$(rows self_count -m cg 2>&1)" 5
	refuses 2 "line 4: a negative cost" prof -m cg --event=Memory
	refuses 2 "line 4: a negative cost" prof -m cg --event=Twice
	warns "totals: says 2 Hits" prof -m cg --event=Hits
}

@test "a callee's object and file hold for one call, and statics of one name stay apart" {
	lines 'events: Ir' ob=app fl=a.c fn=main '1 1' cob=lib cfl=c.c cfn=f 'calls=1 1' '1 9' cfn=f 'calls=2 1' '1 9' \
		cfi=b.c cfn=f 'calls=3 1' '1 9' fn=f '1 20' fl=b.c fn=f '1 30' ob=lib fl=c.c fn=f '1 10'
	local expected="app=b.c=30=3 app=a.c=20=2 lib=c.c=10=1 app=a.c=1="
	same "$(rows module,source,self_count,calls -m cg)" "$expected"
	prof -m cg --sum=sum
	same "$(rows module,source,self_count,calls -m sum)" "$expected"
}

@test "recursion levels and caller chains are folded, and a name's own apostrophes stay" {
	local name suffix
	for name in f "<&'a T as B<'a, 'b>>::f" "g::'lambda'(int)::operator()" "h()::{lambda()#1}" "A::f() const &" \
		"operator<" "foldl'" "(below main)" "k<'x'>"; do
		lines 'events: Ir'
		for suffix in "" "'2" "'main'(below main)" "'2'<&'a T>::g"; do
			printf 'fn=%s\n1 1\n' "$name$suffix" >>cg
		done
		same "$(rows name,self_count -m cg)" "$name=4"
	done
	lines 'creator: another' 'events: Ir' "fn=f'2" '1 1'
	same "$(rows name -m cg)" "f'2"
}

@test "code without a name goes to its module's row" {
	lines 'events: Ir' ob=/lib/l.so 'fl=???' fn=0x0000000000001100 '0 5' "fn=0x00000000000012a0'2" '0 4' 'fn=???' '0 1' \
		'ob=???' fn=0x0000000004a59260 '0 3'
	same "$(rows name,self_count -m cg)" "<l.so>=10 <unknown>=3"
}

@test "parts add up, share their names, and keep their threads" {
	lines 'pid: 7' 'cmd: /bin/app x' 'part: 1' 'thread: 1' 'events: Ir Dr' 'fn=(1) f' '1 10 1' 'totals: 10 1' \
		'part: 2' 'thread: 2' 'positions: instr' 'events: Dr Ir' 'fn=(1)' '0x10 1 5' 'totals: 1 5'
	same "$(rows thread,self_count -m cg --by=thread 2>&1)" "1=10 2=5"
	same "$(rows process,self_count -m cg --by=process)" "7=15"
}

@test "a cachegrind file has one row a name, and no calls" {
	cachegrind_example
	same "$(rows name,self_count,calls -m cg 2>&1)" "f=15= <unknown>=2="
	same "$(rows file,line,self_count -m cg --by=line)" "a.c=1=10 a.h=9=5 ==2"
}

@test "a pipe, CRLF, a byte-order mark, blank lines, a sum and our own export all read the same" {
	example
	local file expected
	expected=$(prof -m cg --format=tsv)
	{ printf '\xef\xbb\xbf\r\n' && sed '1d; s/$/\r\n\r/' cg; } >windows
	prof -m cg --sum=sum
	prof -m cg --format=callgrind >exported
	for file in windows sum exported; do
		same "$(prof -m - --format=tsv < <(cat "$file") 2>&1)" "$expected"
	done
	same "$(prof -m sum --by=line)" "$(prof -m cg --by=line)"
	sed '$d' exported >short
	refuses 2 "cut short: the rows have 730 of this summary's 1000" prof -m short
}

@test "prof-diff fails 11% more instructions, and passes equal counts built elsewhere" {
	lines 'events: Ir' ob=/old/app fl=/old/a.c fn=f '1 1000' fl=/old/b.c fn=f '1 50'
	sed s/old/new/ cg >moved
	sed s/1000/1110/ moved >slower
	run -0 prof-diff cg moved
	run -1 prof-diff cg slower
	has "$output" "+11.0%"
	has "$output" a.c
}

@test "sources given only by fi=, before or after fn=, leave one row a function" {
	lines 'events: Ticks' fi=u.py fn=leaf '5 900' fi=a.py fn=top '1 100' cfn=leaf cfi=u.py 'calls=7 5' '1 900'
	same "$(rows name,source,self_count,calls -m cg)" "leaf=u.py=900=7 top=a.py=100="
	lines 'events: Ticks' fn=leaf fi=u.py '5 900' fn=top fi=a.py '1 100' cfn=leaf cfi=u.py 'calls=7 5' '1 900'
	same "$(rows name,source,self_count,calls -m cg)" "leaf=u.py=900=7 top=a.py=100="
}

@test "objects that are numbered and never named stay apart" {
	lines 'events: Ir' 'ob=(1)' fn=f '1 5' 'cob=(2)' cfn=f 'calls=2 1' '1 3' 'ob=(2)' fn=f '1 3'
	same "$(rows module,self_count,calls -m cg)" "(object 1)=5= (object 2)=3=2"
}

@test "a gzipped file reads the same, from a path or a pipe, unless it is cut short" {
	example
	gzip -k cg
	same "$(prof -m cg.gz)" "$(prof -m cg)"
	same "$(prof -m - < <(cat cg.gz))" "$(prof -m cg)"
	run -0 prof-diff cg cg.gz
	head -c -9 cg.gz >short
	refuses 2 "short: its gzip data is cut short" prof -m short
	refuses 1 "-: not a profile" prof -m - < <(gzip <cg.gz)
}

@test "time that a clock measured is not taken for an exact count, also in a sum or an export" {
	local event file
	for event in 'Time_(10ns)' sysTime Hits; do
		lines "events: $event" fn=f '1 10000000'
		sed s/10000000/11100000/ cg >slower
		prof -m cg --sum=sum
		prof -m cg --format=callgrind >exported
		for file in cg sum exported; do
			run -0 prof-diff "$file" slower
			lacks "$output" "no sampling error"
		done
	done
}

@test "sampled time that is exported reads back with its samples" {
	cp "$TESTS/versions/1.out" mon.out
	prof --format=callgrind >exported 2>/dev/null
	same "$(prof --format=tsv -m exported | column samples | total)" "$(prof --format=tsv | column samples | total)"
	run -0 prof-diff exported exported
	lacks "$output" "no sampling error"
}

@test "a saved report is not taken for one, whatever its title" {
	example
	{ echo 'cmd: prof -m cg' && prof -m cg; } >saved
	refuses 1 "not a profile" prof -m saved
}

@test "a file that is cut short is refused, never half shown" {
	local make
	for make in example cachegrind_example; do
		$make
		py 'data = open("cg", "rb").read()
for length in range(60, data.rindex(b": ") + 3, 3):
    done = subprocess.run(["prof", "-m", "-"], input=data[:length], capture_output=True)
    same((length, done.returncode, done.stdout, b"cut short" in done.stderr), (length, 2, b"", True))'
	done
}

@test "totals that disagree with the rows draw a warning" {
	lines 'events: Ir' fn=f '1 10' 'totals: 12'
	warns "cg: line 4: totals: says 12 Ir, but the rows add up to 10" prof -m cg
	lines 'events: Ir' 'summary: 20' fn=f '1 10'
	warns "cg: line 2: summary: says 20 Ir, but the rows add up to 10" prof -m cg
}

@test "damage is refused with its line and cause" {
	local cause body big=18446744073709551615
	while IFS='|' read -r cause body; do
		printf 'events: Ir\nfn=f\n%b\n' "$body" >cg
		refuses 2 "cg: $cause" prof -m cg
	done <<-EOF
		line 3: expected a number at '1.5'|1 1.5
		line 3: more costs than the header has events|1 2 3
		line 3: a negative cost|1 -2
		line 3: a line number is below 0|-1 2
		line 3: a number needs more than 64 bits|1 ${big}0
		line 4: the costs add up to more than 2^64|1 $big\n1 1
		line 6: the calls add up to more than 2^64|cfn=g\ncalls=$big 1\n1 1\ncalls=1 1\n1 1
		line 3: the name (9) has not been defined|fn=(9)
		line 3: a name's id has no closing|fn=(9 f
		line 3: calls= before any cfn=|calls=1 1
		line 5: calls= must be followed by a cost line|cfn=g\ncalls=1 1\nfn=g
		line 3: not a line of a callgrind file|<html>
		line 3: fx= is not part of|fx=1
		line 3: format version 2 is not supported|version: 2
		line 3: positions: takes|positions: line instr
		line 3: more than the limit of 256 events|events: $(seq -s ' ' 257)
		line 3: a path is longer than the limit|ob=$(printf %05000d 0)
	EOF
	lines fn=f '1 1'
	refuses 2 "cg: line 1: the header has no events: line" prof -m cg --input-format=callgrind
	lines 'events: Ir' '1 1'
	refuses 2 "cg: line 2: a cost line before any fn=" prof -m cg
}

@test "a real run's counts equal callgrind_annotate's and cg_annotate's" {
	need valgrind callgrind_annotate cg_annotate
	echo 'int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); } int main(void) { return !fib(10); }' >app.c
	cc -gdwarf-4 -o app app.c
	valgrind -q --tool=callgrind --callgrind-out-file=call --dump-instr=yes --collect-jumps=yes --separate-callers=2 ./app ||
		skip "callgrind does not run here"
	valgrind -q --tool=cachegrind --cachegrind-out-file=cache ./app
	callgrind_annotate --threshold=100 --auto=no call >call.theirs
	cg_annotate --threshold=0 --show=Ir cache >cache.theirs
	local file name
	for file in call cache; do
		prof -m "$file" --format=tsv >"$file.ours"
		same "$(column self_count <"$file.ours" | total)" "$(grep 'PROGRAM TOTALS' "$file.theirs" | tr -d , | total)"
		for name in fib main; do
			same "$(column self_count "$name" <"$file.ours")" \
				"$(grep -E "app.c:$name\b" "$file.theirs" | tr -d , | total)"
		done
	done
	same "$(column calls fib <call.ours)" 177
}
