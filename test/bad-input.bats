#!/usr/bin/env bats
# Damaged input, input past a limit, and profiles from strangers.
load lib/common

# Little memory and little time. A sanitizer needs more address space than any useful limit.
confined() {
	local limit=500000
	[ -z "${SANITIZE-}" ] || limit=unlimited
	refuses "$1" "$2" sh -c "ulimit -v $limit && exec \"\$@\"" sh "${@:3}"
}

@test "every sample, cut short at many lengths, and every input that once failed, is survived" {
	"$TESTS/fuzz/seed.sh"
	local seeds
	for seeds in seeds/*; do
		export FUZZ_TARGET=${seeds#*/}
		timeout 300 "$BUILD/replay" --cut "$seeds"/*
		[ ! -d "$TESTS/fuzz/found/$FUZZ_TARGET" ] || timeout 300 "$BUILD/replay" "$TESTS/fuzz/found/$FUZZ_TARGET"/*
	done
}

@test "a recording that is cut anywhere is refused, never half shown" {
	python3 "$TESTS/lib/samples.py" .
	py 'data = open("extended", "rb").read()
for length in range(4, len(data), 13):
    open("cut", "wb").write(data[:length])
    done = subprocess.run(["prof", "-m", "cut"], capture_output=True)
    same((length, done.returncode, done.stdout, b"cut: offset" in done.stderr), (length, 2, b"", True))'
}

@test "a name past the limit is refused" {
	py 'import runs; runs.write("runs", [{"x" * (2**20 + 1): (1, 1)}]); program(); Mon().write()
open("map", "w").write("1 1 " + "x" * 2**21 + "\n")'
	confined 2 "longer than the limit of 1048576" prof -m runs/0
	confined 2 "longer than the limit of 1048576" prof --jit=map
}

@test "a stack past the limit is refused" {
	py 'program(); x = Experiment().map("a.out", BASE, SIZE).frame(1, [MAIN], link=2).sample(1)
for i in range(2, 20): x.stack(i, [ALPHA] * 1000, link=i + 1)
x.write()'
	confined 2 "test.er: a stack is deeper than the limit of 16384" prof -m test.er
}

@test "modules, mappings and nesting past their limits are refused" {
	py 'd = PerfData()
for i in range(2**17 + 1): d.mmap(f"/{i}", BASE, SIZE)
d.write("modules")
d = PerfData()
for i in range(20000): d.mmap("a", 8192 * i, 4096)
for i in range(2000): d.fork(100 + i, 7, 2)
d.write("mappings")
x = Experiment(); x.maps.append("<a>" * 1000); x.write()'
	confined 2 "limit of 131072 modules" prof -m modules
	confined 2 "mappings: more than the limit" prof -m mappings
	confined 2 "nested past the limit" prof -m test.er
}

@test "a small file cannot demand unbounded work" {
	py 't = qtrace.Trace(); block = t.block(MAIN, 1)
for i, period in enumerate((1000003, 1000033, 1000037, 1000039)): t.run(block, i + 1, 2**32 - 1, period)
t.write(2**53)
d = PerfData(); frame = b"\x28\xb5\x2f\xfd\0\x58" + ((2**17) << 3 | 2).to_bytes(3, "little") + b"\x08"
frame += frame[-4:] * 16000
d.records = [struct.pack("<IHH", 81, 0, 8 + len(frame)) + frame]; d.write()
program(); open("huge", "wb").write(Mon().data + struct.pack("<IIQQQ", 1, 1, 32, 32, 2**60))'
	confined 2 "limit on replay steps" prof -m trace
	confined 2 "inflates past the limit" prof -m perf.data
	confined 2 "do not lie inside their buffer" prof -m huge
}

@test "a FIFO or a device that a profile names is never waited on" {
	mkfifo pipe
	py 'program(); Mon().module("pipe", 2**32, 2**33).module("/dev/zero", 2**34, 2**35).samples([2**32, 2**34]).write()
PerfData().mmap("pipe", BASE, SIZE).mmap("/dev/tty", 0, 9).sample(ALPHA, 2).sample(1, 3).write()
Experiment().map("pipe", BASE, SIZE).frame(1, [ALPHA]).sample(1).write()'
	local input
	for input in mon.out perf.data test.er; do
		warns "pipe: " timeout 10 prof -m $input --rules=native
	done
	rm test.er/profile && mkfifo test.er/profile
	refuses 1 "test.er/profile: " prof -m test.er
	mkdir runs && mkfifo runs/1
	refuses 1 "runs/1: " prof -m runs
}

@test "reading a profile runs nothing, maps none of its files as code, and writes nothing" {
	need strace
	[ -z "${SANITIZE-}" ] || skip "LeakSanitizer cannot run under strace"
	python3 "$TESTS/lib/samples.py" samples
	cd samples
	local input
	while read -ra input; do
		strace -f -y -o ../calls prof "${input[@]}" >../out 2>&1
		same "$(grep -c 'execve(' ../calls)" 1
		same "$(grep -E "O_WRONLY|O_RDWR|O_CREAT|mkdir|unlink|rename|socket|PROT_EXEC.*$PWD" ../calls)" ""
	done <inputs
}
