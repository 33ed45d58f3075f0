"""The benchmarks' real program: the Duktape JavaScript interpreter, from Debian's duktape-dev."""
from pathlib import Path

from harness import ROOT, cc, output

SOURCE = Path("/usr/share/duktape")
PROGRAMS = ROOT / "test" / "programs"
VICTIM = "duk_unicode_unvalidated_utf8_length"

# Stands in for one pure function, so that a build can make it slower or call it more.
WRAPPER = f"""
static __attribute__((noinline)) duk_size_t {VICTIM}(const duk_uint8_t *data, duk_size_t n) {{
    static unsigned calls;
    duk_size_t length = 0;
    if (EXTRA_EVERY && ++calls % (EXTRA_EVERY + 1) == 0)
        length = {VICTIM}(data, n);
    for (volatile int i = 0; i < REPEATS; i++) {{
        __asm__ volatile("" : "+r"(data) : "r"(length) : "memory");
        length = measure_once(data, n);
    }}
    return length;
}}
"""


def build(name: str, cwd: Path, *flags: str, repeats: int = 1, extra_every: int = 0) -> Path:
    text = (SOURCE / "duktape.c").read_text(errors="replace").replace(
        f"DUK_INTERNAL duk_size_t {VICTIM}(", "static inline __attribute__((always_inline)) duk_size_t measure_once(")
    (cwd / f"{name}.c").write_text(text + WRAPPER)
    return cc(name, [f"{name}.c", PROGRAMS / "js.c"], cwd, f"-I{SOURCE}", f"-DREPEATS={repeats}",
              f"-DEXTRA_EVERY={extra_every}", *flags, "-lm")


def build_large(cwd: Path, copies: int = 12) -> Path:
    """One program with that many interpreters in it, which run in turn, and debug information."""
    output(["cc", "-O2", "-g", "-r", f"-I{SOURCE}", "-o", "one.o", SOURCE / "duktape.c", PROGRAMS / "js.c"], cwd)
    for i in range(copies):
        output(["objcopy", f"--redefine-sym=main=main{i}", f"--keep-global-symbol=main{i}", "one.o", f"{i}.o"], cwd)
    calls = "".join(f"int main{i}(int, char **); main{i}(argc, argv); " for i in range(copies))
    (cwd / "all.c").write_text(f"int main(int argc, char **argv) {{ {calls}}}\n")
    return cc("large", ["all.c", *(f"{i}.o" for i in range(copies))], cwd, "-lm")


def command(program: Path, knob: int) -> list[str]:
    """The knob sets how much of the time the victim takes."""
    return [str(program), str(PROGRAMS / "workload.js"), str(knob)]
