"""What `exits` costs node and java while nothing is deoptimised."""
from deopt_vms import compile_java, java_command, node_command
from measure import Row, cpu_seconds, interleave, ratios


def cpu_of(procs, target, scenario, traced):
    tracer = procs.attach("exits", target) if traced else None
    before = cpu_seconds(target.pid)
    assert target.go(scenario) == "done"
    spent = cpu_seconds(target.pid) - before
    if tracer:
        tracer.report()
    return spent


def steady_row(procs, label, command):
    target = procs.target(command)
    for _ in range(3):
        target.go("steady")
    times = interleave({traced: lambda traced=traced: cpu_of(procs, target, "steady", traced)
                        for traced in (False, True)})
    target.finish()
    return Row(f"{label}: exits, with none happening", ratios(times[True], times[False]), most=1.01)


def rows(procs):
    yield steady_row(procs, "java 17", java_command(compile_java(procs.folder)))
    for build in ("20", "26"):
        yield steady_row(procs, f"node {build}", node_command(build))
