"""prof-diff's error rates on seeded simulations of one-second runs of 300 functions."""
import shutil
from fixture import *

TRIALS = 60
rng = random.Random(1)
shares = [1 / rank for rank in range(1, 301)]
shares = [share / sum(shares) for share in shares]
VICTIM = 1  # takes 8% of the run


def simulate(machine, victim_factor=1):
    speed = machine()
    weights = [share * rng.gauss(1, 0.03) * (victim_factor if i == VICTIM else 1) for i, share in enumerate(shares)]
    samples = collections.Counter(rng.choices(range(300), weights, k=round(1000 * speed * sum(weights))))
    return "".join([f"f{i}\t{samples[i]}e-3\t{samples[i]}\t1000\n" for i in range(300)])


def trial(machine, count, victim_factor):
    """The functions listed, and whether it failed."""
    for side, factor in ("base", 1), ("new", victim_factor):
        shutil.rmtree(f"{side}{count}", ignore_errors=True)
        os.mkdir(f"{side}{count}")
        for run in range(count):
            with open(f"{side}{count}/{run}", "w") as out:
                out.write("name\tself_seconds\tsamples\tcalls\n" + simulate(machine, factor))
    done = subprocess.run(["prof-diff", "--format=tsv", f"base{count}", f"new{count}"], stdout=subprocess.PIPE, text=True)
    assert done.returncode in (0, 1)
    return [r["name"] for r in table(done.stdout)], done.returncode


def quiet():
    return rng.gauss(1, 0.01)


def shared():
    return rng.gauss(1, 0.03) * rng.choice([1, 1, 1.2])


for machine, count in (quiet, 5), (shared, 5), (quiet, 1), (shared, 3):
    alarms = sum(trial(machine, count, 1)[1] for _ in range(TRIALS))
    print(f"{machine.__name__}, {count} a side: {alarms} false alarms in {TRIALS}")
    assert alarms <= TRIALS / 20
for machine in quiet, shared:
    found = sum(failed and names[:1] == [f"f{VICTIM}"] for names, failed in (trial(machine, 5, 2) for _ in range(TRIALS)))
    print(f"{machine.__name__}: found {found} in {TRIALS}")
    assert found >= TRIALS * 0.95
