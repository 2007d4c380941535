"""What counting an unmodified Lua's opcodes costs: every one, and under the default budget."""
import time

from harness import WORKLOADS
from measure import Row, interleave, ratios


def rows(procs):
    target = procs.target(["lua5.4", WORKLOADS / "dispatch" / "loop.lua"])

    def per_turn(turns):
        start = time.monotonic()
        target.go(str(turns))
        return (time.monotonic() - start) / turns

    def traced(turns, *flags):
        tracer = procs.attach("ops", target, *flags)
        seconds = per_turn(turns)
        tracer.report()
        return seconds

    times = interleave({"plain": lambda: per_turn(10**8), "governed": lambda: traced(10**8),
                        "exact": lambda: traced(10**5, "--exact")})
    yield Row("unmodified lua: ops, default budget", ratios(times["governed"], times["plain"]))
    yield Row("unmodified lua: ops --exact", ratios(times["exact"], times["plain"]))
    yield Row("unmodified lua: ops --exact, per opcode",
              [seconds / 3 * 1e9 for seconds in times["exact"]], unit="ns")
