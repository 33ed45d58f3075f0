#!/usr/bin/env bats
# Names for optimised and stripped code, and names that people can read.
load lib/common
load lib/record

setup_file() {
	COMPILER=c++ compile inlined inlined.cc
	"$BUILD/prof-record" --stacks -o "$BIN/inlined.out" "$BIN/inlined"
}

# build OUTPUT [FLAG...] <SOURCE
build() {
	cat >"$1.c"
	"${COMPILER:-cc}" -O2 -g -D_GNU_SOURCE -include "$PROGRAMS/truth.h" -o "$1" "$1.c" "${@:2}"
}

# The program's own rows: starting it can take a few samples too.
OWN=(-C -n --min-percent=4 --module='/(inlined|packed|a.out)$')
INLINED='(anonymous namespace)::hidden both(long) outer::{unnamed type, line 40}::operator() store::table<long>::scan(long)'

@test "--inlines makes rows, stacks and callers of inlined functions, named as they would be out of line" {
	cp "$BIN/inlined.out" mon.out
	same "$(rows name "${OWN[@]}")" "both(long) outer(long)"
	same "$(rows name "${OWN[@]}" --inlines)" "$INLINED"
	prof --inlines --short-names --format=folded | grep -q ';main;outer;(anonymous namespace)::hidden;store::table::scan '
	same "$(rows name --inlines -C --callers=both -n)" "main outer(long)"
	same "$(rows name,line --inlines --by=line --total --match=outer.$ --sort=name | grep -o '=3[89]' | xargs)" "=38 =39"
	same "$(rows module -C --inlines --match=::scan | xargs -n 1 basename | sort -u)" inlined
	for format in json html callgrind dot; do
		has "$(prof --inlines -C --format=$format)" "scan(long)"
	done
}

@test "--inlines agrees with addr2line, with each compiler and with split DWARF" {
	need clang++
	for flags in "c++ -gdwarf-4" clang++; do
		$flags -O2 -g -o a.out "$PROGRAMS/names/inlined.cc"
		prof-record ./a.out
		[[ $(python3 "$TESTS/lib/beside_addr2line.py" "$PWD/a.out") =~ ^[0-9]+\ 0$ ]]
	done
	c++ -O2 -g -gsplit-dwarf -c "$PROGRAMS/names/inlined.cc" && c++ inlined.o
	prof-record ./a.out
	same "$(rows name "${OWN[@]}" --inlines)" "$INLINED"
	rm inlined.dwo
	warns "inlined.dwo, which is missing" prof --inlines
	c++ -O2 "$PROGRAMS/names/inlined.cc"
	prof-record ./a.out
	warns "build it with -g" prof --inlines
}

@test "debug sections compressed with zstd are read, and damaged ones are named as the cause" {
	objcopy --compress-debug-sections=zstd "$BIN/inlined" packed || skip "objcopy has no zstd"
	same "$(rows name -m "$BIN/inlined.out" "${OWN[@]}" --inlines packed)" "$INLINED"
	has "$(prof -m "$BIN/inlined.out" --by=line --top=1 packed)" inlined.cc
	py 'data = open("packed", "rb").read(); open("packed", "wb").write(data.replace(b"\x28\xb5\x2f\xfd", b"junk"))'
	run prof -m "$BIN/inlined.out" --by=line packed
	has "$output" "cannot be read: Unknown frame"
	lacks "$output" "with -g"
}

@test "dwz's shared file is found through --debug-dir, --sysroot and debuginfod's cache" {
	need dwz
	mkdir -p root/usr/lib/debug/.dwz
	cp "$BIN/inlined" one && cp one two
	dwz -m root/usr/lib/debug/.dwz/shared.debug -M /usr/lib/debug/.dwz/shared.debug one two
	set -- -m "$BIN/inlined.out" --inlines -C --match=scan one
	warns "shared.debug, which is not there" prof "$@"
	same "$(rows name "$@" --debug-dir=root/usr/lib/debug)" "store::table<long>::scan(long)"
	same "$(rows name "$@" --sysroot=root)" "store::table<long>::scan(long)"
	id=$(readelf -n root/usr/lib/debug/.dwz/shared.debug | awk '/Build ID/ { print $3 }')
	mkdir -p "served/buildid/$id" && mv root/usr/lib/debug/.dwz/shared.debug "served/buildid/$id/debuginfo"
	ldconfig -p | grep -q libdebuginfod || not_installed libdebuginfod
	same "$(DEBUGINFOD_URLS=file://$PWD/served DEBUGINFOD_CACHE_PATH=$PWD/cache rows name "$@")" "store::table<long>::scan(long)"
}

@test "folded functions are marked and listed, and mere aliases are not" {
	need ld.gold
	build app -pg -ffunction-sections -fuse-ld=gold -Wl,--icf=all <<-'EOF'
		static volatile int sink;
		APART void once(void) { sink++; }
		APART void twin(void) { sink++; }
		APART void real(void) { sink += 2; }
		void other_name(void) __attribute__((alias("real")));
		APART void long_name(void) { sink += 3; }
		void brief(void) __attribute__((alias("long_name")));
		int main(void) { once(); real(); brief(); for (int i = 0; i < 1000; i++) twin(); }
	EOF
	prof-record ./app
	prof >with-file
	rm app
	prof | cmp - with-file
	has "$(cat with-file)" "once (shared with 1 more; see --shared)"
	same "$(prof --shared)" "$(printf 'once\t%s/app\ttwin' "$PWD")"
	same "$(rows name,calls,shared_with --match='once|real' -n)" "once=1001=1 real=1=0"
	same "$(rows name --callers=twin)" main
	prof-diff with-file mon.out
	prof-record --calls ls >/dev/null
	same "$(prof --shared --module=libc)" ""
}

@test "a folded function whose name holds a newline has one line in --shared" {
	need ld.gold
	build app -pg -ffunction-sections -fuse-ld=gold -Wl,--icf=all <<-'EOF'
		static volatile int sink;
		APART void once(void) { sink++; }
		APART void twin(void) { sink++; }
		int main(void) { once(); twin(); }
	EOF
	objcopy --strip-debug --redefine-sym $'twin=tw\nin' app
	prof-record ./app
	same "$(prof --shared | grep -c "^once.*tw.*in$")" 1
}

@test "--fold-clones keeps link-time optimisation's statics apart, and knows clang's regions" {
	py 'names = ["f.lto_priv.0", "f.lto_priv.1", "f.lto_priv.1.cold", "g.lto_priv.0", "g.part.0"]
elf.write("a.out", [(name, MAIN + 16 * i, 16, elf.LOCAL) for i, name in enumerate(names)])
Mon().samples([MAIN + 16 * i for i in range(5) for _ in range(2 ** i)]).write()'
	same "$(rows name,samples --rules=native --fold-clones)" "g=24 f=6 f=1"
	need clang
	[ "$(uname -m)" = x86_64 ] || skip "only x86-64 code is searched for the start of a region"
	COMPILER=clang build app -fopenmp <<-'EOF' || not_installed libomp-dev
		static struct truth t;
		void solve(void);
		int main(void) { solve(); }
		APART void solve(void) { _Pragma("omp parallel num_threads(1)") burn(&t, 100 * MS); }
	EOF
	prof-record ./app
	has "$(rows name --top=1)" omp_outlined
	same "$(rows name --top=1 --fold-clones)" solve
}

@test "--annotate shows inclusive time with --total" {
	prof -m "$BIN/inlined.out" --annotate=main --total >text
	has "$(cat text)" "Seconds     Total %Total   Line"
	grep -E '^ +[0-9.]+ +[0-9.]+ +[0-9]+ +outer\(n\);' text
}

@test "a large frame does not cut a stack that has frame pointers, and no caller is skipped" {
	need_perf_clock
	build app -fno-omit-frame-pointer -fno-optimize-sibling-calls <<-'EOF'
		WORKER(leaf)
		APART void big(void) { volatile char b[200000]; b[0] = 0; leaf(50 * MS); }
		APART void top(void) { big(); }
		__attribute__((optimize("omit-frame-pointer"))) APART void bare(void) { big(); __asm__ volatile(""); }
		APART void above(void) { bare(); }
		int main(void) { top(); above(); }
	EOF
	prof-record --stack-bytes=61440 ./app
	prof --format=folded >folded
	grep ';main;top;big;leaf ' folded
	grep '^<truncated-stack>;bare;big;leaf ' folded
	prof-record --stacks ./app
	prof --format=folded >folded
	grep ';main;above;bare;big;leaf ' folded
	same "$(grep ';bare;' folded | grep -cvE '^<truncated-stack>;bare;|;main;above;bare;')" 0
}

@test "--unnamed gives each stripped function a row, in stacks and counts too" {
	build app -fno-optimize-sibling-calls <<<'WORKER(one) WORKER(two) int main(void) { one(150 * MS); two(30 * MS); two(30 * MS); }'
	place() { printf '<app+%#x>' "0x$(nm app.full | awk -v name="$1" '$3 == name { print $1 }')"; }
	strip -o app.stripped app && mv app app.full && mv app.stripped app
	prof-record --stacks --calls ./app
	same "$(rows name --top=1)" "<app>"
	warns "DEBUGINFOD_URLS; --unnamed" prof
	same "$(rows name --unnamed --top=2)" "$(place one) $(place two)"
	prof --unnamed --format=folded | grep -F "$(place main);$(place one) "
	[ "$(uname -m)" != x86_64 ] || same "$(rows calls --unnamed --top=2)" "1 2"
}

# named NAME...: a profile with a sample and a call in each.
named() {
	NAMES=$(printf '%s\n' "$@") py 'names = os.environ["NAMES"].split("\n")
elf.write("a.out", [(name, MAIN + 16 * i, 16) for i, name in enumerate(names)])
Mon().samples([MAIN + 16 * i for i in range(len(names))]).calls([(MAIN + 2, MAIN + 16 * i, 10**6) for i in range(len(names))]).write("plain")'
	prof -m plain --sum=mon.out
}

@test "--short-names drops parameters and template arguments, and never merges functions" {
	# shellcheck disable=SC2016
	named _ZN2db4scanIlEEvT_ _ZN2db4scanIiEEvT_ _ZNSt6vectorIiSaIiEE9push_backERKi.cold _ZN1AltERKS_ _ZlsIiEvR1AT_ \
		_ZZ4mainENKUliE_clEi _ZN12_GLOBAL__N_11fEv plain \
		'_ZN60_$LT$alloc..vec..Vec$LT$T$GT$$u20$as$u20$core..ops..Drop$GT$4drop17h0123456789abcdefE'
	same "$(prof --short-names -a --format=tsv | column name)" "db::scan #2
db::scan #1
std::vector::push_back.cold
A::operator<
operator<<
main::{lambda#1}::operator()
(anonymous namespace)::f
plain
<alloc::vec::Vec as core::ops::Drop>::drop"
}

@test "a function is found by its mangled, demangled or short name, or gets its near matches" {
	named main _ZN2db4scanIlEEvT_ _ZN2db4sortEv
	for name in _ZN2db4scanIlEEvT_ 'void db::scan<long>(long)' db::scan; do
		for flag in -g -C --short-names; do
			same "$(rows name $flag --callers="$name")" main
		done
	done
	refuses 1 "named db::scna; the nearest: db::scan" prof --callers=db::scna
	refuses 1 "the nearest: db::sort" prof --callers=sor
}

@test "a terminal gets a unit that shows digits and demangled names; a pipe gets neither" {
	named main _ZN2db4sortEv
	need script
	seen=$(script -qec prof /dev/null </dev/null)
	has "$seen" usec/call
	has "$seen" "db::sort()"
	lacks "$(script -qec 'prof -C --unit=ms' /dev/null </dev/null)" usec
	has "$(script -qec 'prof -m plain' /dev/null </dev/null)" msec/call
	has "$(prof 2>&1)" msec/call
	has "$(prof 2>&1)" _ZN2db4sortEv
	has "$(prof --format=html)" "db::sort()"
}

@test "-s sums up the usage of many processes by program" {
	# shellcheck disable=SC2016
	prof-record --clock=timer sh -c 'for i in $(seq 60); do /bin/true; done'
	within "$(prof -s | grep -c 'Resource usage')" 6 8
	prof -s | grep -E 'usage of 5[0-9] more processes: true'
	within "$(prof --usage | grep -c 'Resource usage')" 60 70
}

@test "hints fit: a static program with hooks, an empty gmon.out" {
	need_perf_clock
	build static -pg -static <<<'WORKER(work) int main(void) { work(30 * MS); }'
	warns "only if it links libprof.a" prof-record ./static
	run -1 prof --counts
	lacks "$output" "with -p"
	prof-record true
	refuses 1 "with -pg" prof --counts
	build quick -pg <<<'int main(void) {}'
	./quick
	warns "no samples: the program ran for under a tick" prof -m gmon.out quick
}

@test "the exports have source lines and threads, and folded stacks obey the filters" {
	need go callgrind_annotate
	export HOME=$PWD
	cp "$BIN/inlined.out" mon.out
	prof --format=pprof --output=out.pb.gz
	go tool pprof -list=outer out.pb.gz | grep -E '[0-9]ms .*(sink = sink|for \(long)'
	go tool pprof -top -tagfocus=thread=inlined out.pb.gz | grep outer
	lacks "$(go tool pprof -top -tagfocus=process=other out.pb.gz)" outer
	prof --format=callgrind --output=out
	callgrind_annotate --auto=yes out >text 2>complaints
	same "$(cat complaints)" ""
	grep -E '^ *[0-9,]+ .*(sink = sink|for \(long)' text
	grep -E '^ *[0-9,]+ .*=> .*outer' text
	lacks "$(prof --format=folded --exclude=outer)" outer
	has "$(prof --format=folded --exclude=outer)" both
	same "$(prof --format=folded --match=both | grep -vc both)" 0
	same "$(prof --format=folded --top=1 | grep -vc 'outerl ')" 0
}

@test "a table of debug strings with no end is refused, not overrun" {
	objcopy --dump-section .debug_line_str=table "$BIN/inlined" copy || skip "the compiler writes no DWARF 5"
	truncate -s -1 table && printf x >>table
	objcopy --update-section .debug_line_str=table copy
	warns "its last string has no end" prof -m "$BIN/inlined.out" --inlines copy
}
