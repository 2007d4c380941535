"""The floor, which is a bare trap; the time from start to "attached"; and speed after `kill -9`."""
import contextlib
import json
import statistics
import time

from deopt_vms import JAVAS, NODES, compile_java, java_command, named, node_command
from harness import PHP_JIT, conda, vm, vmscope
from measure import ROUNDS, Row
from rubies import program
from sources import SCRIPTS
from twins import KINDS, slowdowns, summary, work_of

LUA = [vm("lua"), KINDS / "kinds.lua"]


def targets(procs):
    sampled = ["ops", "stacks"]
    return {
        "Lua 5.4": (["lua5.4", KINDS / "kinds.lua"], ["ops"]),
        "Tcl": ([vm("tclsh"), SCRIPTS / "step.tcl"], ["ops", "calls"]),
        "CPython 3.11": (["/usr/bin/python3.11", KINDS / "kinds.py"], [*sampled, "calls"]),
        "CPython 3.14": ([conda("python-3.14", "python3.14"), KINDS / "kinds.py"],
                         [*sampled, "calls"]),
        "Ruby 3.1": (["/usr/bin/ruby3.1", KINDS / "kinds.rb"], [*sampled, "calls"]),
        "Ruby 4.0": ([conda("ruby-4.0", "ruby"), "--yjit", KINDS / "kinds.rb"],
                     [*sampled, "exits"]),
        "PHP 8.5": ([conda("php-8.5", "php"), *PHP_JIT, KINDS / "kinds.php"], [*sampled, "exits"]),
        "node 20": (node_command("20"), ["exits", "stacks"]),
        "node 26": (node_command("26"), ["exits", "stacks"]),
        "Java 17": (java_command(compile_java(procs.folder)), ["exits", "stacks"]),
    }


def stripped_targets(procs):
    return {
        "Ruby 4.0": ([*program("4.0", "stripped"), "--yjit", KINDS / "kinds.rb"],
                     ["ops", "stacks", "exits"]),
        "node 26": (node_command(named(NODES, "26-stripped")), ["exits", "stacks"]),
        "Java 25": (java_command(compile_java(procs.folder), build=named(JAVAS, "25-stripped")),
                    ["exits", "stacks"]),
    }


def slowest_start(procs, name, argv, commands, most):
    target, memory = procs.target(argv), []

    def milliseconds(command):
        start = time.perf_counter()
        tracer = procs.attach(command.split()[0], target, *command.split()[1:])
        took = time.perf_counter() - start
        text = tracer.text()
        if command == "stacks":
            memory.append(json.loads(text)["tracer_peak_bytes"] / 1e6)
        return took * 1000

    times = {command: [milliseconds(command) for _ in range(ROUNDS)] for command in commands}
    target.finish()
    worst = max(times, key=lambda command: statistics.median(times[command]))
    yield Row(f"{name}: start to attached, slowest ({worst})", times[worst], "ms", most=most)
    if memory:
        yield Row("  `stacks`", times["stacks"], "ms", most=most)
        yield Row("  `stacks`: the tracer's memory", memory, "MB", most=12)


def rows(procs):
    kernels = [json.loads(vmscope("info", vm("lua"), "--format", "json").stdout)["kernel"]
               for _ in range(ROUNDS)]
    yield Row("the floor: a bare trap", [kernel["trap_ns"] for kernel in kernels], "ns")
    yield Row("  more on a single-stepped instruction", [kernel["step_ns"] for kernel in kernels],
              "ns")
    yield from slowest_start(procs, "SDK", LUA, ["ops", "calls", "exits", "stacks", "trace"], 20)
    for name, (argv, commands) in targets(procs).items():
        yield from slowest_start(procs, name, argv, commands, 60)
    for name, (argv, commands) in stripped_targets(procs).items():
        yield from slowest_start(procs, f"{name}, stripped", argv, commands, 150)

    @contextlib.contextmanager
    def killed(target):
        tracer = procs.attach("ops", target, "--exact")
        target.go("calls 1")
        tracer.kill()
        tracer.wait()
        yield

    yield from summary("Lua 5.4 after kill -9 of `ops --exact`", slowdowns(
        procs, ["lua5.4", KINDS / "kinds.lua"], work_of(10, ["calls"]), killed), 1.02)
