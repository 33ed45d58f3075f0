"""Runs the named groups of benchmarks, or the usual ones. doc/benchmarks.md explains each figure."""
import importlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import harness

GROUPS = ["report", "scale", "large", "readers", "recorder", "slices", "start", "calls", "heap", "services"]
# These are long statistical trials, or slow comparisons of exact figures.
ONLY_BY_NAME = ["calls_exact", "heap_real", "runtimes", "long_recording", "periods",
                "kills", "gate", "gate_brief", "gate_apart", "gate_edits", "growth"]


def main() -> int:
    os.environ["PATH"] = f"{harness.BUILD}:{os.environ['PATH']}"  # for the tests' helpers
    for group in sys.argv[1:] or GROUPS:
        if group not in GROUPS + ONLY_BY_NAME:
            raise SystemExit(f"no benchmark {group}; there are {' '.join(GROUPS + ONLY_BY_NAME)}")
        print(f"\n{group}", flush=True)
        start = time.monotonic()
        with tempfile.TemporaryDirectory(dir=harness.BUILD) as scratch:
            os.chdir(scratch)
            os.environ["HOME"] = scratch  # perf keeps copies of what it profiles there
            try:
                importlib.import_module(group).run(Path(scratch))
            except (SystemExit, subprocess.CalledProcessError) as trouble:  # the other groups still run
                print(f"FAILED: {trouble}")
                harness.missed.append(group)
            os.chdir(harness.ROOT)
        print(f"{group} took {time.monotonic() - start:.0f} s", flush=True)
    print(f"\n{len(harness.missed)} targets missed")
    return bool(harness.missed)


sys.exit(main())
