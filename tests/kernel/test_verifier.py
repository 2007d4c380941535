"""The verifier accepts every program, with the configs and settings that real plans give it.

Those are constants to the verifier, which skips the code that they rule out. So each option that
changes a program has a plan of its own here.
"""
import collections
import re
import subprocess

import pytest

import pythons
from deopt_vms import JAVAS, java_command, named, node_command
from fdinfo import values_of
from harness import BUILD, PHP_JIT, ROOT, Processes, conda, eventually, vm
from inspect_target import described
from rubies import ruby
from sources import SCRIPTS

MADE = BUILD / "kernel"
RUBY_WAIT = ["--disable-gems", "-e", "$stdout.syswrite(%(ready\\n)); $stdin.gets"]
PHP_WAIT = ["-n", "-r", 'echo "ready\\n"; fgets(STDIN);']


TARGETS = {
    "toy": lambda: [vm("toy")],
    "sdk-lua": lambda: [vm("lua"), SCRIPTS / "step.lua"],
    "lua": lambda: ["lua5.4", SCRIPTS / "step.lua"],
    "lua-5.1": lambda: ["lua5.1", SCRIPTS / "step.lua"],
    "luajit": lambda: ["luajit", SCRIPTS / "step.lua"],
    "tcl": lambda: [vm("tclsh"), SCRIPTS / "step.tcl"],
    "usdt-toy": lambda: [MADE / "usdt-toy"],
    "python-3.11": lambda: ["/usr/bin/python3.11", "-S", SCRIPTS / "step.py"],
    **{f"python-{v}": lambda v=v: [pythons.installed(v), "-S", SCRIPTS / "step.py"]
       for v in ("3.9", "3.12", "3.13", "3.14", "3.14t", "3.15")},
    **{f"ruby-{build}": lambda build=build: [*ruby(build, "")[:-1], *RUBY_WAIT]
       for build in ("3.1", "3.4-yjit", "4.0-yjit", "4.0-zjit")},
    "php-8.2": lambda: ["php8.2", *PHP_WAIT],
    "php-8.5": lambda: [conda("php-8.5", "php"), *PHP_JIT, *PHP_WAIT],
    "node-20": lambda: node_command("20"),
    "node-mapped": lambda: node_command("20", "--perf-basic-prof"),
    "node-26": lambda: node_command("26"),
    "java-25": lambda: java_command(MADE / "classes", build=named(JAVAS, "25")),
    "java": lambda: java_command(MADE / "classes"),
}
CALL_PROBES = ("--probe=enter=toy:call-begin,name=arg0:arg1,file=arg2,line=arg3,level=arg4 "
               "--probe=leave=toy:call__end,level=arg0 --probe=enable=toy:step")
# The BPF object, the target, and the command line.
PLANS = [
    ("sdk_calls", "toy", "calls"),
    ("sdk_calls", "toy", "calls --exact --paths --children --depth 2000"),
    ("sdk_trace", "toy", "trace --ops"),
    ("sdk_ops", "toy", "ops"),
    ("sdk_ops", "toy", "ops --pairs --children"),
    ("sdk_ops", "toy", "ops --exact --by function"),
    ("sdk_calls", "toy", "calls --max-functions 1048575"),
    ("sdk_exits", "toy", "exits --children"),
    ("sdk_stacks", "sdk-lua", "stacks --children"),
    ("dispatch", "lua", "ops --exact --pairs"),
    ("usdt", "tcl", "calls --paths"),
    ("usdt", "tcl", "trace --ops"),
    ("usdt", "tcl", "ops --pairs"),
    ("usdt", "usdt-toy", "ops --by function --probe=op=toy:step,name=arg1"),
    ("usdt", "usdt-toy", "calls --exact " + CALL_PROBES),
    ("usdt", "usdt-toy", "exits --probe=side-exit=toy:bail,reason=arg0,opcode=arg1,name=arg2"),
    ("cpython", "python-3.9", "stacks"),
    ("sdk_ops", "sdk-lua", "ops --by instruction"),
    ("cpython", "python-3.13", "ops --by instruction"),
    ("ruby", "ruby-4.0-yjit", "ops --by instruction"),
    ("php", "php-8.5", "ops --by instruction"),
    ("lua", "lua", "ops --by instruction"),
    ("luajit", "luajit", "ops --by instruction"),
    ("v8", "node-26", "ops --by instruction"),
    ("hotspot", "java-25", "ops --by instruction"),
    ("cpython_calls", "python-3.9", "trace"),
    ("cpython", "python-3.14t", "ops --by function"),
    ("cpython", "python-3.11", "stacks"),
    ("cpython", "python-3.11", "ops"),
    ("cpython_calls", "python-3.11", "calls"),
    ("cpython", "python-3.12", "stacks --depth 2000"),
    ("cpython", "python-3.13", "ops --by function"),
    ("cpython_calls", "python-3.13", "calls --exact --paths"),
    ("cpython", "python-3.14", "stacks --native"),
    ("cpython_calls", "python-3.14", "trace"),
    ("cpython", "python-3.15", "ops --by function"),
    ("cpython_calls", "python-3.15", "calls"),
    ("ruby", "ruby-3.1", "stacks"),
    ("ruby", "ruby-3.1", "ops"),
    ("ruby_calls", "ruby-3.1", "calls --paths"),
    ("ruby", "ruby-3.4-yjit", "exits"),
    ("ruby", "ruby-4.0-yjit", "stacks --native"),
    ("ruby", "ruby-4.0-yjit", "ops --by function"),
    ("ruby", "ruby-4.0-zjit", "exits --exact"),
    ("ruby_calls", "ruby-4.0-yjit", "trace"),
    ("php", "php-8.2", "stacks"),
    ("php", "php-8.2", "ops"),
    ("php", "php-8.5", "stacks --native"),
    ("php", "php-8.5", "ops --by function"),
    ("php", "php-8.5", "exits"),
    ("php_calls", "php-8.5", "calls"),
    ("php_calls", "php-8.5", "trace"),
    ("v8", "node-20", "exits"),
    ("v8", "node-20", "stacks --wall --threads"),
    ("v8", "node-20", "ops --by function"),
    ("v8", "node-26", "stacks --native"),
    ("native", "node-mapped", "stacks"),
    ("native", "node-mapped", "stacks --native"),
    ("v8", "node-26", "exits --exact"),
    ("hotspot", "java", "exits"),
    ("hotspot", "java", "stacks"),
    ("hotspot", "java-25", "stacks --native"),
    ("hotspot", "java-25", "ops --by function"),
    ("lua", "lua", "stacks"),
    ("lua", "lua", "ops --by function"),
    ("lua", "lua-5.1", "stacks --native"),
    ("luajit", "luajit", "stacks --native"),
    ("luajit", "luajit", "ops --by function"),
    ("luajit", "luajit", "exits"),
    *((name, target, "stacks --children --threads") for name, target in [
        ("cpython", "python-3.13"), ("ruby", "ruby-4.0-yjit"), ("php", "php-8.5"), ("lua", "lua"),
        ("luajit", "luajit"), ("v8", "node-26"), ("hotspot", "java-25")]),
    ("v8", "node-20", "ops --children --by line"),
    ("ruby", "ruby-3.1", "ops --children"),
]
accepted = collections.defaultdict(set)


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    """Starts each target once: that is slow under emulation."""
    targets = {}
    with Processes(tmp_path_factory.mktemp("targets")) as procs:
        yield lambda name: targets.get(name) or targets.setdefault(
            name, procs.target(TARGETS[name]()))


def loaded_programs(pid):
    ids = set(map(int, values_of(pid, "prog_id")))
    return {program["name"] for program in described("prog").values() if program["id"] in ids}


OBJECTS = {f"{path.parent.name}_{path.name}".removesuffix(".bpf.c").removesuffix("_programs"):
           (BUILD / path.relative_to(ROOT)).with_suffix(".o")
           for path in ROOT.glob("bpf/vm/*/*.bpf.c")}


def programs_of(name):
    """The functions outside .text, where only subprograms are."""
    symbols = subprocess.check_output(["objdump", "-t", OBJECTS[name]], text=True)
    return set(re.findall(r" g +F [^.\s]\S*\s+\w+ (\w+)$", symbols, re.M))


@pytest.mark.parametrize("name, target, line", PLANS,
                         ids=[f"{target} {line[:30]}" for _, target, line in PLANS])
def test_a_plan_loads_and_attaches(procs, started, name, target, line):
    command, *flags = line.split()
    # JSON would turn call paths on.
    tracer = procs.attach(command, started(target), *flags, format="text",
                          env={"VMSCOPE_DEBUG": "1"})
    later = programs_of(name) & {"feed", "empty_cache"}  # these load after the rest
    programs = eventually(lambda: loaded_programs(tracer.pid), later.issubset)
    programs -= {"look"}  # of an object of its own
    assert programs - {"calibrate"} and programs <= programs_of(name)
    accepted[name] |= programs


def test_the_plans_above_loaded_every_program():
    missing = {name: programs_of(name) - accepted[name] - {"calibrate"} for name in OBJECTS}
    assert "calibrate" in accepted["sdk_ops"]  # the same in every object; no sampler loads it
    assert {name: left for name, left in missing.items() if left} == {}
