#!/usr/bin/env bats
# Android emulator traces.
load lib/common

# trace END CODE: t is a trace whose first task maps /a.out, with a block at each function.
trace() {
	py "from qtrace import *
program(bits=32, machine=40); t = Trace().event(0, MMAP, BASE, BASE + SIZE, 0, '/a.out')
main, alpha, beta = (t.block(a, 3) for a in (MAIN, ALPHA, BETA | 1))
$2
t.write($1)"
}

T=(-m trace --sysroot=.)

@test "repeats are interleaved, and each block is charged up to the next" {
	trace 30 't.run(alpha, 10, 2, 7).run(beta, 13, 1, 7).run(main, 27)'
	same "$(rows name,cycles,instructions,calls "${T[@]}")" "alpha=9=9=3 beta=8=6=2 main=3=3=1"
	same "$(rows self_seconds "${T[@]}" --top=1)" 0.000000045
	same "$(rows self_seconds "${T[@]}" --top=1 --mhz=1)" 0.000009
}

@test "billions of executions in nested loops are taken in bulk, around interruptions" {
	trace '1 + 10 * 2**32' 'n = 2**32 - 1
t.run(alpha, 1, n, 10).run(beta, 4, n // 2, 20).run(main, 7, n // 1024, 10240)
t.cut(10**9, 1).event(10**10 + 1, CLONE, 0, 5).event(10**10 + 1, SWITCH, 5).access("load", 10**10 + 2)'
	same "$(timeout 10 prof --format=tsv "${T[@]}" | column calls | xargs)" "4294967296 2147483648 4194304"
	same "$(rows loads "${T[@]}")" "1 0 0"
	same "$(prof --format=tsv "${T[@]}" | column instructions | total)" $((3 * (2 ** 32 + 2 ** 31 + 2 ** 22) - 2))
	has "$(rows name,thread,calls "${T[@]}" --by=thread)" alpha=0=1000000000
}

@test "random traces give what replaying each execution gives" {
	py <<-'EOF'
		from qtrace import *
		program(bits=32, machine=40)
		for seed in range(150):
		    rng = random.Random(seed)
		    t = Trace().event(0, MMAP, BASE, BASE + SIZE, 0, "/a.out").event(0, CLONE, 0, 1)
		    names = {t.block(a, 5): name for a, name in ((MAIN, "main"), (ALPHA, "alpha"), (BETA, "beta"))}
		    runs, time = [], 1
		    for number in range(rng.randint(1, 8)):
		        time += rng.choice([1, 2, 5, 700])
		        block, repeats, period = rng.choice(list(names)), rng.choice([0, 3, 900]), rng.choice([0, 3, 4, 12, 60, 7])
		        t.run(block, time, repeats, period)
		        runs += [(time + k * period, k > 0, number, block) for k in range(repeats + 1)]
		    runs.sort()
		    end = runs[-1][0] + 3
		    cuts = sorted(rng.sample(range(1, len(runs) + 1), min(2, len(runs))))
		    switches, loads = (sorted(rng.randint(runs[0][0] + 1, end) for _ in range(3)) for _ in range(2))
		    for execution in cuts:
		        t.cut(execution, 2).cut(execution, 1)
		    for i, (switch, load) in enumerate(zip(switches, loads)):
		        t.event(switch, SWITCH, (i + 1) % 2).access("load", load)
		    t.write(end)
		    want = collections.defaultdict(lambda: [0, 0, 0, 0])
		    for i, (start, _, _, block) in enumerate(runs):
		        until = runs[i + 1][0] if i + 1 < len(runs) else end
		        sums = want[names[block], str(sum(s <= start for s in switches) % 2)]
		        for k, more in enumerate((until - start, 2 if i + 1 in cuts else 5, 1, sum(start < l <= until for l in loads))):
		            sums[k] += more
		    same((seed, {(r["name"], r["thread"]): [int(r[c]) for c in ("cycles", "instructions", "calls", "loads")]
		                 for r in rows("-m", "trace", "--sysroot=.", "--by=thread")}), (seed, dict(want)))
	EOF
}

@test "a partial munmap, a file offset and a re-used pid are followed" {
	trace 60 'library("l.so", "in_library", bits=32, machine=40)
t.event(1, FORK, 9, 9).event(1, SWITCH, 9).event(1, MUNMAP, BASE, ALPHA).event(1, MMAP, 0x9000, 0xA000, 0x1000, "/l.so")
t.run(main, 1).run(alpha, 2).run(t.block(0x9000, 1), 4)
t.event(20, SWITCH, 0).event(20, FORK, 9, 9).event(20, SWITCH, 9).run(main, 20)'
	same "$(rows name,cycles "${T[@]}")" "main=40 in_library=16 alpha=2 (unknown)=1"
}

@test "generated code is named until its symbol is removed, and never claims the kernel" {
	trace 16 'code = t.block(0x5010, 1)
t.event(1, SYMBOL_ADD, 0x5000, "made").run(code, 1).run(t.block(0xC0008000, 1), 9).event(13, SYMBOL_REMOVE, 0x5000).run(code, 13)'
	same "$(warns "give --kernel=FILE" rows name,cycles "${T[@]}")" "made=8 (unknown)=7"
}

@test "the fixed ranges have their names, and nothing runs after the stop instruction" {
	trace 8 't.run(t.block(0xFFFF0FC0, 2), 1).run(t.block(0, 1), 5).run(t.block(ALPHA, [0, 0xE6C00110, 0, 0]), 7)'
	same "$(rows name,instructions "${T[@]}")" "(kuser_cmpxchg)=2 (bootloader_start)=1 alpha=2"
}

@test "methods take their callees' time, with a list as people save it" {
	trace 30 't.event(1, MMAP, 0x9000, 0xA000, 0, "/data/dalvik-cache/system@app@D.apk@classes.dex")
t.method(1, 0x9010, 0, 1).method(5, 0x9010, 0, 0).method(20, 0x1, 0, 4).run(main, 1).run(alpha, 5).run(beta, 20)'
	printf '\xEF\xBB\xBF#out/system/app/D.apk\r\n\r\n0x00000010 8 LD; f (I)V D.java 3 \r\n' >trace/qtrace.dexlist
	same "$(rows name,cycles,calls "${T[@]}" --methods)" "LD;.f(I)V=15=1 beta=10= main=4="
	sed -i '1i Methods' trace/qtrace.dexlist
	refuses 2 "qtrace.dexlist: line 1" prof "${T[@]}" --methods
	printf '#out/system/app/D.apk\r0x10 8 LD; f (I)V D.java 3\r' >trace/qtrace.dexlist
	refuses 2 "carriage returns alone" prof "${T[@]}" --methods
}

@test "a trace of version 1 is read, and one cut short gives what is whole" {
	trace 30 't.static[16] = 1; t.run(alpha, 1).run(main, 5).run(beta, 6)'
	truncate -s -2 trace/qtrace.static
	: >trace/qtrace.exc
	same "$(warns "cut short" rows name,cycles "${T[@]}")" "alpha=4 main=0"
}

@test "without --sysroot, this machine's files are not taken for the guest's" {
	trace 5 't.run(alpha, 1)'
	same "$(warns "give --sysroot=DIR" rows name,module -m trace)" "(unknown)=/a.out"
}

@test "damage is named, and a trace past a limit is refused" {
	trace 9 't.run(alpha, 1).event(2, 13)'
	refuses 2 "qtrace.pid: offset" prof "${T[@]}"
	trace 9 't.files["bb"] += b"\xfe"'
	refuses 2 "no integer can start" prof "${T[@]}"
	trace 10**7 'for i in range(1100): t.run(alpha, i + 1, 2, 10**6)'
	refuses 2 "limit of 1024" prof "${T[@]}"
	trace 9 't.static[16] = 3'
	refuses 2 "version 3 is not supported" prof "${T[@]}"
}
