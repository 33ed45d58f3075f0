"""Runs the named groups of benchmarks, or all. doc/benchmarks.md explains each figure."""
import importlib
import os
import sys
import tempfile
from pathlib import Path

import harness

GROUPS = ["report", "scale", "large", "recorder", "slices", "calls", "start", "heap", "heap_real", "services", "kills", "readers", "gate_apart", "gate", "gate_edits",
          "growth"]
# These are slow, or need what make bench does not install, or are a part of another group.
ONLY_BY_NAME = ["calls_exact", "runtimes", "gate_brief", "long_recording"]


def main() -> int:
    os.environ["PATH"] = f"{harness.BUILD}:{os.environ['PATH']}"  # for the tests' helpers
    for group in sys.argv[1:] or GROUPS:
        if group not in GROUPS + ONLY_BY_NAME:
            raise SystemExit(f"no benchmark {group}; there are {' '.join(GROUPS + ONLY_BY_NAME)}")
        print(f"\n{group}", flush=True)
        with tempfile.TemporaryDirectory(dir=harness.BUILD) as scratch:
            os.chdir(scratch)
            os.environ["HOME"] = scratch  # perf keeps copies of what it profiles there
            importlib.import_module(group).run(Path(scratch))
            os.chdir(harness.ROOT)
    print(f"\n{len(harness.missed)} targets missed")
    return bool(harness.missed)


sys.exit(main())
