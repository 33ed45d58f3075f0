#!/usr/bin/env bats
# gmon.out.
load lib/common
load lib/record

@test "tagged and BSD files are read in every word size and byte order" {
	py <<-'EOF'
		for bits, order in (32, "<"), (32, ">"), (64, "<"), (64, ">"):
		    program(bits=bits, order=order)
		    bins, arcs = [0, 30, 10, 2], [(MAIN + 16, ALPHA + 8, 3), (ALPHA + 32, ALPHA + 8, 4)]
		    tagged = Gmon(bits, order).blocks([(MAIN, 9)]).histogram(MAIN, END, bins).arc(*arcs[0]).arc(*arcs[1])
		    for file, options in ((tagged, []), (Gmon(bits, order).bsd(MAIN, END, bins, arcs, 100), []),
		                          (Gmon(bits, order).bsd(MAIN, END, bins, arcs), ["--input-format=old-gmon"] * (bits == 32))):
		        file.write()
		        same([(r["name"], r["self_seconds"], r["calls"]) for r in rows("-m", "gmon.out", *options)],
		             [("alpha", "0.3", "7"), ("beta", "0.1", ""), ("hidden", "0.02", "")])
	EOF
}

@test "a bin that straddles functions is shared, and the shares add up" {
	py 'program(); Gmon().histogram(ALPHA + 192, BETA + 192, [100]).write()'
	same "$(rows name,self_seconds -m gmon.out)" "beta=0.75 alpha=0.25"
}

@test "bins of one byte, and any rate, are honoured" {
	py 'program(); Gmon().histogram(BETA - 1, BETA + 1, [64, 128], rate=64000000).write()'
	same "$(rows name,self_seconds -m gmon.out)" "beta=0.000002 alpha=0.000001"
}

@test "a unit that is not seconds is not called seconds" {
	py 'program(); Gmon().histogram(MAIN, END, [0, 6, 0, 0], rate=2, unit=b"misses").write()'
	same "$(rows self_seconds,self_count,unit -m gmon.out)" "=3=misses"
	lacks "$(prof -m gmon.out)" Seconds
}

@test "several files, and several histograms in one, add up" {
	py 'program()
Gmon().histogram(MAIN, BETA, [1, 2]).histogram(MAIN, BETA, [0, 3]).histogram(BETA, END, [4, 0]).write("a")
Gmon().histogram(MAIN, END, [0, 10, 0, 0], rate=1000).write("b")'
	same "$(rows name,self_seconds -m a -m b)" "alpha=0.06 beta=0.04 main=0.01"
}

@test "the run-time addresses of an old C library's PIE are moved back" {
	py 'library("a.out", "f"); at = 0x555555554000
Gmon().histogram(at, at + 0x2000, [0, 5]).arc(at + 0x1010, at + 0x1004, 2).write()'
	same "$(rows name,self_seconds,calls -m gmon.out)" "f=0.05=2"
}

@test "a file cut short gives what is whole, with a warning" {
	py 'program(); Gmon().histogram(MAIN, END, [0, 1, 0, 0]).arc(MAIN, ALPHA, 2).arc(MAIN, BETA, 3).write()'
	truncate -s -3 gmon.out
	same "$(warns "cut short" rows name,calls -m gmon.out)" "alpha=2"
}

@test "damage is named" {
	py 'program()
Gmon().histogram(MAIN, END, [1], rate=0).write("rate")
Gmon().histogram(MAIN, END, [1]).histogram(ALPHA, END, [1]).write("overlap")
Gmon(order=">").write("order")
Gmon(version=2).write("version")
open("tag", "wb").write(Gmon().data + b"\7")'
	refuses 2 "rate: offset 0x15: the histogram has the impossible rate 0" prof -m rate
	refuses 2 "histograms overlap" prof -m overlap
	refuses 2 "byte order is not that of a.out" prof -m order
	refuses 2 "version 2 is not supported" prof -m version
	refuses 2 "unknown record tag 7" prof -m tag
}

@test "a program newer than its gmon.out is suspected" {
	py 'program(); Gmon().histogram(MAIN, END, [1]).write()'
	touch -d '1 hour ago' gmon.out
	warns "a.out: newer than gmon.out" prof -m gmon.out
}

@test "a program that has been rebuilt since its gmon.out, to another size, is refused" {
	echo 'void f(void) {} int main(void) { f(); }' >app.c
	cc -pg -Wl,-z,separate-code app.c
	./a.out
	touch -d '1 hour ago' gmon.out
	same "$(rows name,calls -m gmon.out)" f=1
	echo 'int g(int n) { return n * n * n + 1; }' >more.c
	cc -pg -Wl,-z,separate-code more.c app.c
	refuses 3 "a.out: rebuilt since gmon.out was written" prof -m gmon.out
}

@test "a program that has been rebuilt to the same size, with its functions moved, is refused" {
	[ "$(uname -m)" = x86_64 ] || skip "only x86-64 code is understood"
	echo 'void f(void) {}' >f.c
	echo 'int g(int n) { return n * n * n + 1; }' >g.c
	echo 'void f(void); int g(int); int main(void) { f(); return g(-1); }' >app.c
	cc -pg f.c g.c app.c
	./a.out
	touch -d '1 hour ago' gmon.out
	same "$(rows name,calls -m gmon.out)" "f=1 g=1"
	cc -pg f.c app.c g.c
	refuses 3 "a.out: rebuilt since gmon.out was written" prof -m gmon.out
}

@test "with a gmon.out and no mon.out, the error suggests it" {
	touch gmon.out
	refuses 1 "try -m gmon.out" prof
}

@test "a live gmon.out gives gprof's times and calls, and recursion too" {
	need gprof
	compile calltree calltree.c -pg -pthread
	"$BIN/calltree" >told
	gprof -b -p "$BIN/calltree" gmon.out >theirs
	prof --format=tsv -m gmon.out "$BIN/calltree" >ours
	local name
	for name in leaf heavy light; do
		same "$(column calls $name <ours)" "$(awk -v name=$name '$NF == name { print $4 }' theirs)"
	done
	same "$(column calls recursive <ours)" 21
	within "$(awk -v s="$(column self_seconds leaf <ours)" '$NF == "leaf" { print $3 - s }' theirs)" -0.011 0.011
}

@test "glibc's bins follow its fixed-point scale, so that they do not drift in a large program" {
	py 'high = MAIN + 0x100004
elf.write("a.out", [("early", MAIN, 0xFFFF0), ("late", MAIN + 0xFFFF0, 8), ("last", MAIN + 0xFFFF8, 12)])
bins = [0] * 0x40004
bins[0xFFFF0 // 4], bins[0xFFFF8 // 4] = 7, 5
Gmon().histogram(MAIN, high, bins).write()'
	same "$(rows name,samples -m gmon.out)" "late=7 last=5"
}
