"""What `exits` costs a JIT that has none; and Ruby in a storm, beside its JITs' own trace flags."""
import json
import os
import subprocess
from functools import partial

from deopt_vms import compile_java, java_command, node_command
from harness import PHP_JIT, conda, totals
from measure import Row, cpu_seconds, megabytes, ratios
from rubies import JITS, ruby
from twins import KINDS, race, slowdowns, summary, vmscope, work_of

EXITS = int(os.environ.get("EXITS", 1_000_000))


def calm_rows(procs):
    steady = {"steady": "steady"}
    for name, argv, work in [
            ("Java 17", java_command(compile_java(procs.folder)), steady),
            ("node 26", node_command("26"), steady),
            ("PHP 8.5", [conda("php-8.5", "php"), *PHP_JIT, KINDS / "kinds.php"],
             work_of(40, ["calls"])),
            *((f"Ruby {jit}", ruby(jit, "exits.rb"), {"calm": "calm 500000"})
              for jit in JITS)]:
        yield from summary(f"{name}: exits, with none to count",
                           slowdowns(procs, argv, work, vmscope(procs, "exits")), 1.01)


def share_error(report):
    """Half of the storm's exits come through `buy`."""
    callers = totals(report["exits"], lambda row: row["stack"][1]["name"])
    return abs(100 * callers["Cart#buy"] / sum(callers.values()) - 50)


def budget_rows(procs, jit):
    label, reports = f"Ruby {jit}: storm, default budget", []
    yield from summary(label, slowdowns(procs, ruby(jit, "exits.rb"), {"storm": "storm 5000"},
                                        vmscope(procs, "exits", reports=reports), race(2)), 1.05)
    yield Row(f"{label}: shares off by", list(map(share_error, reports)), "pt", most=2)


def storm(procs, argv, workload, traced):
    """One run. Its CPU time is the tracer's and the VM's, up to the end of any dump."""
    target = procs.target(argv, stderr=subprocess.DEVNULL)
    tracer = procs.attach("exits", target, "--exact") if traced else None
    memory, start_up = megabytes(target.pid), cpu_seconds(target.pid)
    result = json.loads(target.go(f"{workload} {EXITS}"))
    result.update(growth=megabytes(target.pid) - memory, cpu=-start_up)
    if tracer:
        result["cpu"] += cpu_seconds(tracer.pid)
        result["memory"] = tracer.report()["tracer_peak_bytes"] / 2**20
    target.stdin.close()
    usage = os.wait4(target.pid, 0)[2]
    result["cpu"] += usage.ru_utime + usage.ru_stime
    return result


def exact_rows(procs, jit, workload, depth):
    """The flag is so slow that it runs once, between two runs of vmscope."""
    ours = partial(storm, procs, ruby(jit, "exits.rb"), workload, True)
    flag = partial(storm, procs, ruby(jit, "exits.rb", f"--{jit[4:]}-trace-exits"), workload, False)
    before, theirs, after = ours(), flag(), ours()
    label = f"Ruby {jit}: storm {depth} deep,"
    yield Row(f"{label} trace flag's CPU over --exact's",
              ratios([theirs["cpu"]] * 2, [before["cpu"], after["cpu"]]), least=10)
    yield Row(f"{label} VM's growth under the trace flag", [theirs["growth"]], "MB")
    yield Row(f"{label} VM's growth under --exact", [before["growth"], after["growth"]], "MB", 1)
    yield Row(f"{label} tracer's memory", [before["memory"], after["memory"]], "MB", 32)


def rows(procs):
    yield from calm_rows(procs)
    for jit in JITS:
        yield from budget_rows(procs, jit)
        yield from exact_rows(procs, jit, "storm", 5)
        yield from exact_rows(procs, jit, "nested", 20)
