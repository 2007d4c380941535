"""What operands add to an exit: a storm under vmscope, and under one that was built without."""
import os
import subprocess

from harness import BUILD, PHP_JIT, ROOT, VMSCOPE, conda
from measure import ROUNDS, Row
from rubies import JITS, ruby
from twins import KINDS, take_turns

BARE = BUILD / "without-operands"


def ratio(procs, argv, line):
    twins, tracers = [procs.target(argv), procs.target(argv)], []
    for twin, program in zip(twins, [BARE / "vmscope", VMSCOPE]):
        os.sched_setaffinity(twin.pid, {max(os.sched_getaffinity(0))})
        tracers.append(procs.attach("exits", twin, "--exact", program=program))
    found = take_turns(*twins, line, turns=40)
    bare, whole = [tracer.report()["exits"][0] for tracer in tracers]
    assert whole["operands"] and not bare.get("operands")
    return found


def rows(procs):
    subprocess.run(["make", "-s", f"-j{os.cpu_count()}", f"B={BARE.relative_to(ROOT)}",
                    "BPF_CPPFLAGS=-DREADS_OPERANDS=0"], cwd=ROOT, check=True)
    php = [conda("php-8.5", "php"), *PHP_JIT, "-dopcache.jit_hot_side_exit=0", KINDS / "storm.php"]
    storms = [(f"Ruby {jit}", ruby(jit, "exits.rb"), "storm 2000") for jit in JITS]
    for name, argv, line in [*storms, ("PHP 8.5", php, "2000")]:
        yield Row(f"{name}: an exit with operands, over one without",
                  [ratio(procs, argv, line) for _ in range(ROUNDS)], most=1.15)
