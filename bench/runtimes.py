"""Real runtimes under --calls and --calls=arcs: the same output and status every time, and the coverage.

RUNS says how many times (20), and ONLY is a pattern that chooses runtimes. Debian lacks some, so the
folder that RUNTIMES names must hold the conda-forge environments dotnet, mono and ocaml5."""
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Callable

from calls_exact import coverage
from harness import PROGRAMS, RECORD, Command, figure, missed, output

SOURCES = PROGRAMS / "runtimes"
QUIET = {"DOTNET_CLI_TELEMETRY_OPTOUT": "1", "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1", "DOTNET_NOLOGO": "1",
         "DOTNET_EnableDiagnostics": "0", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1", "GUILE_AUTO_COMPILE": "0"}


def environment(name: str) -> Path:
    return Path(os.environ.get("RUNTIMES", "runtimes")) / name


def dotnet(cwd: Path) -> Command:
    """Only the compiler is run, as the SDK's build would ask for packages."""
    root = environment("dotnet") / "lib" / "dotnet"
    version = sorted(os.listdir(root / "shared" / "Microsoft.NETCore.App"))[-1]
    references = [f"-r:{path}" for path in root.glob("packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll")]
    output([root / "dotnet", next(root.glob("sdk/*/Roslyn/bincore/csc.dll")), "-nologo", "-out:managed.dll", *references,
            SOURCES / "Managed.cs"], cwd)
    (cwd / "managed.runtimeconfig.json").write_text(
        json.dumps({"runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", "version": version}}}))
    return [root / "dotnet", "managed.dll"]


def mono(cwd: Path) -> Command:
    output([environment("mono") / "bin" / "mcs", "-out:managed.exe", SOURCES / "Managed.cs"], cwd)
    return [environment("mono") / "bin" / "mono", "managed.exe"]


def ocaml4(cwd: Path) -> Command:
    shutil.copy(SOURCES / "overflow.ml", cwd)
    output(["ocamlopt", "-o", "overflow", "overflow.ml"], cwd)
    return ["./overflow"]


def ocaml5(cwd: Path) -> Command:
    """With the system's assembler and linker."""
    root = environment("ocaml5")
    shutil.copy(SOURCES / "fibers.ml", cwd)
    output(["env", f"PATH={os.environ['PATH']}:{root / 'bin'}", f"OCAMLLIB={root / 'lib' / 'ocaml'}", "CONDA_OCAML_AS=as",
            root / "bin" / "ocamlopt.opt", "-cc", "cc", "-o", "fibers", "fibers.ml"], cwd)
    return ["./fibers"]


def java(cwd: Path) -> Command:
    output(["javac", "-d", ".", SOURCES / "Faults.java"], cwd)
    return ["java", "-Xshare:auto", "-XX:+UseSerialGC", "-XX:-UsePerfData", "Faults"]


def script(*command: str) -> Callable[[Path], Command]:
    return lambda cwd: command


# Each has a collector, coroutines or signals of its own, or code that no C compiler made.
RUNTIMES: dict[str, Callable[[Path], Command]] = {
    ".NET": dotnet, "Mono": mono, "OCaml 4": ocaml4, "OCaml 5": ocaml5, "Java": java,
    "Node": script("node", "-p", "function f() { f() } let s = 0; for (let i = 0; i < 1e6; i++) s += i % 7;"
                   "try { f() } catch (e) { s + e.name + /(a+)b/.exec('caab')[1] }"),
    "LuaJIT": script("luajit", "-e", "local c = coroutine.wrap(function() for i = 1, 1e5 do coroutine.yield(i) end end);"
                     "local s = 0; for i = 1, 1e5 do s = s + c() % 7 end; print(s, pcall(error, 'x'), require('ffi').sizeof('int'))"),
    "SBCL": script("sbcl", "--noinform", "--non-interactive", "--no-userinit", "--eval",
                   "(labels ((f (n) (1+ (f n)))) (gc :full t)"
                   " (print (handler-case (f 0) (storage-condition () (length (make-list 100000))))))"),
    "Guile": script("guile", "-c", "(display (call/cc (lambda (k) (gc) (k (apply + (map 1+ (iota 200000)))))))"),
    "Ruby": script("ruby", "--disable-gems", "-e", "f = Fiber.new { 20000.times { |i| Fiber.yield i } };"
                   "def d = d; p Thread.new { GC.start; 1 }.value + 20000.times.sum { f.resume };"
                   "begin; d; rescue SystemStackError; p :caught; end"),
}


def outcome(command: Command, cwd: Path) -> tuple[int, bytes]:
    done = subprocess.run(["timeout", "60", *command], cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True)
    return done.returncode, done.stdout


def run(cwd: Path) -> None:
    os.environ.update(QUIET)
    runs = int(os.environ.get("RUNS", 20))
    for name, prepare in RUNTIMES.items():
        if not re.search(os.environ.get("ONLY", ""), name):
            continue
        try:
            command = prepare(cwd)
        except FileNotFoundError:
            command = ["false"]
        alone = outcome(command, cwd)
        if not alone[1]:
            print(f"{name}: it is not installed, or does not run here")
            missed.append(name)
            continue
        for option in "--calls", "--calls=arcs":
            same = sum(outcome([RECORD, option, *command], cwd) == alone for _ in range(runs))
            counted, functions = coverage(cwd)
            figure(f"{name}, {option}: runs that are as they are alone", same, ">=", runs,
                   f"{100 * counted / max(functions, 1):.1f}% of {functions} functions counted")
