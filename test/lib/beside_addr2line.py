"""beside_addr2line.py PROGRAM: checks that, at every address that mon.out has sampled in it, --inlines has the
functions that addr2line -i has. Prints the number of addresses, and of those that differ."""
import re

from fixture import PerfData, perfdata, struct, subprocess, sys


def lines_of(*command, given=""):
    return subprocess.run(command, input=given, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()


def sampled_addresses(program):
    data, at, pcs, place = open("mon.out", "rb").read(), 16, set(), None
    while at < len(data):
        kind, _, size, first, second = struct.unpack_from("<IIQQQ", data.ljust(at + 32), at)
        if kind == 1:
            pcs.update(struct.unpack_from(f"<{second}Q", data, at + first))
        elif data[at + 16:at + 28] == b"prof.ext\2\0\0\0" and data[at + 152:at + size].split(b"\0")[0] == program.encode():
            place = struct.unpack_from("<QQQ", data, at + 32)
        at += size
    return sorted(pc - place[0] + place[2] for pc in pcs if place[0] <= pc < place[1])


def ours(program, addresses):
    """Each address gets a sample whose weight is its number and whose caller is a mark, so that none is merged."""
    profile = PerfData(layout=perfdata.IP | perfdata.TID | perfdata.TIME | perfdata.PERIOD | perfdata.CALLCHAIN)
    for fields in map(str.split, lines_of("readelf", "-lW", program)):
        if fields[:1] == ["LOAD"]:
            profile.mmap(program, int(fields[2], 16), int(fields[4], 16), int(fields[1], 16), pid=7)
    with open("marks.map", "w") as marks:
        for n, address in enumerate(addresses):
            marks.write(f"{2**46 + 16 * n:x} 10 {n}\n")
            profile.sample(address, 5, chain=[perfdata.IN_USER, address, 2**46 + 16 * n + 8])
    profile.write("addresses.data")
    stacks = lines_of("prof", "-m", "addresses.data", "--jit=marks.map", "--inlines", "--format=folded")
    return {int(names[0]): names[:0:-1] for names in (line.rpartition(" ")[0].split(";") for line in stacks)}


def is_same(mine, theirs, host):
    """Where DWARF has no mangled name, addr2line has the bare one, or in 2.40 that of the function that it was inlined
    into; and it names a constructor by any of its forms."""
    if theirs.partition(".")[0] == host.partition(".")[0]:
        return True
    mine = mine.replace("\\x3b", ";")
    if mine == theirs or mine.endswith("::" + theirs) or mine.partition(".")[0] == theirs.partition(".")[0]:
        return True
    mine, theirs = lines_of("c++filt", given=f"{mine}\n{theirs}\n")
    return mine == theirs or re.match(r"operator\W*|[\w~]*", theirs)[0].partition("<")[0] in mine and "(" not in theirs.replace("operator()", "")


def main(program, peer="addr2line"):
    addresses = sampled_addresses(program)
    theirs = []
    for line in lines_of(peer, "-aife", program, given="\n".join(map(hex, addresses))):
        theirs.append([]) if line.startswith("0x") else theirs[-1].append(line)
    mine, wrong = ours(program, addresses), 0
    for n, address in enumerate(addresses):
        inlined = theirs[n][:-2:2]  # the last is the symbol, which has no need of DWARF
        if len(mine[n]) != len(inlined) + 1 or not all(is_same(*pair, mine[n][-1]) for pair in zip(mine[n], inlined)):
            wrong += 1
            print(hex(address), mine[n], theirs[n][::2], file=sys.stderr)
    print(len(addresses), wrong)


if __name__ == "__main__":
    main(*sys.argv[1:])
