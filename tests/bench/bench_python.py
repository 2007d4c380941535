"""The SDK in CPython, against the same CPython without it, beside cProfile and the plain hook.

Where the loop lies in the binary moves its time by more than the hooks do. So each figure is over
several alignments, of which both sides have the same.
"""
import contextlib
import os
import subprocess
from functools import partial

from harness import BUILD, ROOT, vm
from twins import KINDS, slowdowns, summary, take_turns, vmscope, work_of

SCRIPT = KINDS / "kinds.py"
ALIGNMENTS = ["", "-falign-functions=64", "-falign-labels=16", "-falign-jumps=32 -falign-loops=32"]


def variant(name, flags):
    folder = BUILD / "vms" / f"python-{name}.src"
    program = folder / "hooked" / "python"
    if not program.exists() or program.stat().st_mtime < os.stat(vm("python")).st_mtime:
        folder.mkdir(exist_ok=True)
        (folder / "tree").unlink(missing_ok=True)
        (folder / "tree").symlink_to("../python.src/tree")
        subprocess.run([ROOT / "tests/vms/cpython/build", "", folder], check=True,
                       env={**os.environ, "HOOK_FLAGS": flags})
    return program


def over_alignments(procs, kind, flags, tracing, work):
    found = {name: [] for name in work}
    for number, alignment in enumerate(ALIGNMENTS):
        plain = variant(f"plain{number}", f"{alignment} -DHOOK_NOTHING")
        hooked = variant(f"{kind}{number}", f"{alignment} {flags}")
        for name, values in slowdowns(procs, [hooked, SCRIPT], work, tracing,
                                      partial(take_turns, turns=20), [plain, SCRIPT], 1).items():
            found[name] += values
    return found


def rows(procs):
    work, fib = work_of(4), work_of(4, ["calls"])
    for kind, flags, goals in [("swapped", "", (1.01, 1.1)),
                               ("each", "-DHOOK_EACH_OPCODE", (None, None))]:
        for label, tracing, most in zip(["nobody attached", "exact opcodes"], [
                contextlib.nullcontext, vmscope(procs, "ops", "--exact")], goals):
            yield from summary(f"CPython, hook {kind}: {label}",
                               over_alignments(procs, kind, flags, tracing, work), most)
    yield from summary("CPython: exact calls on fib", over_alignments(
        procs, "swapped", "", vmscope(procs, "calls", "--exact"), fib), 2)
    yield from summary("  cProfile on fib", slowdowns(
        procs, [vm("python-plain"), "-m", "cProfile", "-o", "profile", SCRIPT], fib,
        contextlib.nullcontext, plain_argv=[vm("python-plain"), SCRIPT], rounds=2))
