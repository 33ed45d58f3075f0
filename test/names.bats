#!/usr/bin/env bats
# Where names come from, under native rules, and that a recording keeps them.
load lib/common
load lib/record

# A library with an exported and a static function, and a.out's mon.out with a sample in each.
build_library() {
	py 'program()'
	cat >l.c <<-'EOF'
		int exported(int x) { return x + 1; }
		static __attribute__((used)) int internal(int x) { return x * 77; }
	EOF
	cc -g -O1 -fno-toplevel-reorder -shared -fPIC -o l.so l.c "$@"
	sample_at l.so exported exported internal
}

# sample_at LIBRARY SYMBOL...: a mon.out with a sample at the start of each.
sample_at() {
	local symbol addresses=
	for symbol in "${@:2}"; do
		addresses+="0x$(nm "$1" | awk -v name="$symbol" '$3 == name { print $1; exit }'),"
	done
	sample_addresses "$1" "$addresses"
}

sample_addresses() {
	py "Mon().module('$1', 2**32, 2**33).samples([2**32 + a for a in [$2]]).write()"
}

names() {
	rows name --rules=native "$@"
}

@test "in a stripped library, time outside any symbol goes to the library's own row" {
	build_library
	same "$(names)" "exported internal"
	strip l.so
	same "$(names)" "exported <l.so>"
}

@test "a debug file is found by build id, under --debug-dir or --sysroot" {
	build_library -Wl,--build-id=0xabcdef0123456789
	mkdir -p debug/.build-id/ab root/usr/lib
	objcopy --only-keep-debug l.so debug/.build-id/ab/cdef0123456789.debug
	strip l.so
	same "$(names --debug-dir=debug)" "exported internal"
	mv debug root/usr/lib && mv l.so root
	same "$(names --sysroot=root)" "exported internal"
	same "$(rows line --rules=native --sysroot=root --by=line)" "1 2"
}

@test "a debug link is followed only if its checksum is right" {
	build_library -Wl,--build-id=none
	objcopy --only-keep-debug l.so l.debug
	objcopy --strip-all --add-gnu-debuglink=l.debug l.so
	same "$(names)" "exported internal"
	echo >>l.debug
	same "$(names)" "exported <l.so>"
}

@test "MiniDebugInfo names what .dynsym lacks" {
	need xz
	build_library
	objcopy --only-keep-debug l.so mini
	objcopy --strip-all --keep-symbol=internal mini
	xz mini
	objcopy --strip-all --add-section .gnu_debugdata=mini.xz l.so
	same "$(names)" "exported internal"
}

@test "a report opens no socket and loads no debuginfod" {
	need strace
	[ -z "${SANITIZE-}" ] || skip "LeakSanitizer cannot run under strace"
	build_library
	strip l.so
	strace -o calls -e trace=network,openat,execve prof --rules=native >out
	has "$(cat calls)" l.so
	lacks "$(cat calls)" socket
	lacks "$(cat calls)" debuginfod
}

@test "PLT stubs are named, with and without branch protection" {
	py 'program()'
	echo 'int puts(const char *); int f(void) { return puts("") + 1; }' >l.c
	local flags
	for flags in "" "-fcf-protection -Wl,-z,ibtplt" "-Wl,-z,now"; do
		read -ra flags <<<"$flags"
		cc -shared -fPIC -o l.so l.c "${flags[@]}" || continue
		sample_addresses l.so "0x$(objdump -d l.so | awk '$2 == "<puts@plt>:" { print $1 }') + 1"
		same "$(names)" puts@plt
	done
}

@test "a hook's PLT stub is the profiler's own cost, and no part of its caller's total" {
	py 'import runs; runs.write("run", [{"f": (100, 0), "f;mcount@plt": (20, 0), "f;mcounter@plt": (3, 0)}])'
	same "$(rows name,total_seconds -m run/0 --top=2)" "f=1.03 mcount@plt=0.2"
}

@test "of several aliases the plain one is shown, and an old version keeps its mark" {
	py 'program()
elf.write("l.so", [("__GI___libc_read", 0x1000, 8, elf.LOCAL), ("__read", 0x1000, 8), ("read", 0x1000, 8, elf.WEAK),
    ("copy@@V2", 0x1010, 8), ("copy@V1", 0x1020, 8), ("chooser", 0x1030, 8, elf.GLOBAL, elf.IFUNC),
    ("label", 0x1040, 0, elf.GLOBAL, elf.NOTYPE), ("after", 0x1080, 8)], origin=0, shared=True)'
	sample_addresses l.so "0x1000, 0x1008, 0x1010, 0x1020, 0x1030, 0x107F"
	same "$(names -a)" "read copy copy@V1 chooser label <l.so>"
}

@test "the vDSO and an ifunc's implementation are named" {
	compile named named.c
	prof-record "$BIN/named"
	prof --format=tsv >report
	sampled "$(column self_seconds chosen <report)" 0.05 9
	has "$(rows name --module=vdso --top=1)" clock_gettime
}

@test "clones are rows of their own; --fold-clones adds them up, counting no call twice" {
	py 'names = ["f", "f.cold", "f.part.0", "g.isra.0", "g.constprop.1.isra.0", "h.lto_priv.0", "h._omp_fn.2"]
elf.write("a.out", [(name, MAIN + 16 * i, 16) for i, name in enumerate(names)])
Mon().samples([MAIN + 16 * i for i in range(7)]).calls([(0, MAIN, 5), (MAIN + 4, MAIN + 32, 3), (0, MAIN + 48, 2), (0, MAIN + 64, 7)]).write()'
	same "$(names | wc -w)" 7
	same "$(rows name,self_seconds,calls --rules=native --fold-clones)" "f=0.03=5 g=0.02=9 h=0.02="
}

@test "-C reads C++, both of Rust's schemes, D and gfortran, and leaves the rest" {
	py 'names = ["_ZN2ns1fEi.cold", "_ZN4core3fmt5write17h0123456789abcdefE", "_RNvCs1234_5crate4work", "_D3foo3barFiZv",
    "__shapes_MOD_area", "f", "_Z1gv@plt"]
elf.write("a.out", [(name, MAIN + i, 1) for i, name in enumerate(names)]); Mon().samples([MAIN + i for i in range(7)]).write()'
	same "$(names -C)" "ns::f(int) [clone .cold] core::fmt::write crate::work foo.bar(int) shapes::area f g()@plt"
}

@test "a name too long or too explosive to demangle stays raw" {
	py 'digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
bomb = "_Z1f1aIiiE" + "".join(f"S_IS{d}_S{d}_E" for d in digits)
names = [bomb, "_D" + "1a" * 150000, "_Z1f" + "P" * 100000 + "i", "_ZN" + "3abc" * 400 + "Ev"]
elf.write("a.out", [(name, MAIN + i, 1) for i, name in enumerate(names)]); Mon().samples([MAIN + i for i in range(4)]).write()'
	same "$(timeout 10 prof -C --format=tsv | column name | cut -c1-8 | xargs)" "_Z1f1aIi _D1a1a1a _Z1fPPPP abc::abc"
}

@test "a recording's rows survive a rebuild in another order, and the program's removal" {
	compile flow flow.c -p
	cp "$BIN/flow" program
	prof-record ./program plain >told
	prof -C >before
	compile flow flow.c -p -O0
	cp "$BIN/flow" program
	warns "using the names stored in the profile" prof -C | diff before -
	warns "is not used" prof -C program | diff before -
	rm program
	prof -C | diff before -
	mkdir bare
	prof -C --sysroot=bare | diff before -
	agrees told
}

@test "a program that the recording never saw is not used" {
	compile flow flow.c -p
	prof-record "$BIN/flow" plain >told
	py 'program()'
	warns "a.out: not a build that this profile has seen" prof a.out
	agrees told a.out
}

@test "a program that replaces itself on disk as it runs keeps its own names" {
	compile flow flow.c -p
	compile other calltree.c -p -pthread
	local script="cp '$BIN/flow' p; ./p plain; rm p; cp '$BIN/other' p; ./p >/dev/null; rm p"
	exact sh -c "$script"
}

@test "a symbol with no size does not take the functions after it that have no name" {
	[ "$(uname -m)" = x86_64 ] || skip "the fixture is for x86-64"
	py 'program()'
	cat >l.s <<-'END'
		.globl bare, described
		bare: .skip 64, 0x90
		hidden: .skip 64, 0x90
		described: .cfi_startproc; .skip 64, 0x90; .cfi_endproc
		.Lnameless: .cfi_startproc; .skip 512, 0x90; .cfi_endproc
	END
	cc -shared -nostdlib -Wl,-Ttext=0x1000,-z,noexecstack -o l.so l.s
	sample_addresses l.so "0x1010, 0x1050, 0x1090, 0x1100"
	same "$(names -a)" "bare hidden described <l.so>"
	strip l.so
	sample_addresses l.so "0x1010, 0x1050, 0x1090, 0x1100"
	same "$(names -a)" "described <l.so>"
}
