"""--probe, on a toy VM that gcc and clang build in several ways."""
import json
import re
import subprocess
import time
from pathlib import Path

import pytest

from harness import PATIENCE, VMSCOPE, WORKLOADS, Tracer, totals, vmscope

HERE = WORKLOADS / "usdt"
ROUNDS = 120
STEPS = dict.fromkeys(["add", "jump", "load"], ROUNDS // 3)
# What toy_compiled() passes to its probes, after toy_set(100).
COMPILED = {**dict.fromkeys(["-100", "101", "102", "113", "-5", "literal", "exported"], ROUNDS),
            **dict.fromkeys(["110", "111", "1000", "2000", "254", "255"], ROUNDS // 2), **STEPS}


def build(output, compiler, *arguments):
    subprocess.run([compiler, "-o", output, *arguments], check=True, cwd=HERE)
    return output


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return build(tmp_path_factory.mktemp("toy") / "toy", "gcc", "-O2", "host.c", "toy.c")


@pytest.fixture(scope="module")
def library(toy):
    return build(toy.parent / "libtoy.so", "gcc", "-O2", "-fPIC", "-shared", "toy.c")


def run(procs, argv, command, *probes, flags=()):
    target = procs.target(argv)
    tracer = procs.attach(command, target, "--exact", *flags, *(f"--probe={p}" for p in probes))
    assert target.go() == "done"
    return tracer.report()


@pytest.mark.parametrize("compiler", [pytest.param("gcc", marks=pytest.mark.arm64), "clang"])
@pytest.mark.parametrize("flags", ["-O0", "-O1", "-O2", "-O2 -fno-pie -no-pie", "-O2 -fPIC"])
def test_every_argument_form_of_the_compilers_is_read(procs, compiler, flags):
    program = build(procs.folder / "toy", compiler, *flags.split(), "host.c", "toy.c")
    report = run(procs, [program], "ops", "op=toy:compiled")
    assert totals(report["ops"]) == COMPILED
    assert (report["source"], report["exact"], report["target"]["vm"]) == ("usdt", True, "toy")


def test_high_bytes_scaled_indexes_and_rip_relative_sums(procs, toy):
    report = run(procs, [toy], "ops", "op=toy:by_hand")
    assert totals(report["ops"]) == dict.fromkeys(["18", "-2", "112", "111"], ROUNDS)


def test_opcodes_by_function(procs, toy):
    report = run(procs, [toy], "ops", "op=toy:step,name=arg1", flags=["--by", "function"])
    assert totals(report["ops"]) == STEPS
    assert sorted(totals(report["ops"], lambda row: str(row["function"])).values()) == [30, 90]


def test_frames_with_levels_survive_a_missing_leave(procs, toy):
    report = run(procs, [toy], "calls",
                 " Enter=toy:call-begin, name=arg0:arg1,file=arg2,line=ARG3,level=arg4,\r\n",
                 "leave=toy:call__end,level=arg0")
    rows = {row["name"]: row for row in report["calls"]}
    assert totals(report["calls"]) == dict.fromkeys(["outer", "inner", "thrown"], ROUNDS)
    assert (rows["inner"]["file"], rows["inner"]["line"]) == ("main.toy", 20)
    assert rows["thrown"]["self_ns"] == rows["thrown"]["total_ns"]


def test_side_exits(procs, toy):
    report = run(procs, [toy], "exits",
                 "side-exit=toy:bail,reason=arg0,opcode=arg1,name=arg2,line=arg3")
    assert totals(report["exits"], "reason") == {"overflow": ROUNDS // 8, "type": ROUNDS // 8}
    for row in report["exits"]:
        assert (row["op"], row["stack"][0]["name"], row["stack"][0]["line"]) == ("7", "outer", 12)


def test_sites_in_two_files_add_up(procs, toy, library):
    target = procs.target([toy, library])
    assert target.go() == "loaded"
    tracer = procs.attach("ops", target, "--exact", "--probe", "op=toy:compiled")
    assert target.go() == "done"
    report = tracer.report()
    assert report["exact"] and totals(report["ops"]) == {op: 2 * n for op, n in COMPILED.items()}


def has_traps(pid, file):
    """A uprobe makes a private copy of its page of code."""
    code = re.search(rf"r-xp .*{file.name}\n(?:.*\n)*?Anonymous: +(\d+)",
                     Path(f"/proc/{pid}/smaps").read_text())
    return int(code[1]) > 0


def is_idle(tracer):
    return "poll" in Path(f"/proc/{tracer.pid}/wchan").read_text()


def test_a_plug_in_that_brings_more_sites_is_picked_up(procs, toy, library):
    target = procs.target([toy, library])
    tracer = procs.attach("ops", target, "--exact", "--probe", "op=toy:step")
    assert target.go() == "loaded"
    deadline = time.monotonic() + PATIENCE
    while not (has_traps(target.pid, library) and has_traps(target.pid, toy) and is_idle(tracer)):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert target.go() == "done"
    report = tracer.report()
    assert totals(report["ops"]) == {op: 2 * n for op, n in STEPS.items()}
    assert not report["exact"] and "first events" in str(report["warnings"])


def test_a_library_loaded_after_the_tracer_started(procs, library):
    target = procs.target([build(procs.folder / "host", "gcc", "host.c"), library])
    output = procs.folder / "late.json"
    tracer = Tracer([VMSCOPE, "ops", "-p", str(target.pid), "--wait", "--exact", "-o", output,
                     "--probe", "op=toy:compiled"], stderr=subprocess.PIPE, bufsize=0)
    procs.started.append(tracer)
    tracer.output = output
    assert target.go() == "loaded"
    tracer.await_attached()
    assert target.go() == "done"
    assert totals(tracer.report()["ops"]) == COMPILED


@pytest.mark.parametrize("probe, named", [
    ("op=toy:partly", ["toy:partly at 0x", "8@%xmm0"]),
    ("op=toy:beside", ["toy:beside", "8f@.LC99(%rip)", "floating-point"]),
    ("op=toy:step,opcode=arg5", ["toy:step", "arg5", "2 arguments"]),
    ("op=toy:bail,opcode=arg1:str", ["toy:bail", "arg1", "4 bytes"]),
    ("op=toy:absent", ["toy:absent"]),
    ("side-exit=toy:bail", ["no probe for opcodes"]),
])
def test_what_cannot_be_read_is_refused_by_name(procs, toy, probe, named):
    done = vmscope("ops", "-p", procs.target([toy]).pid, "-d", 0.1, "--probe", probe)
    assert (done.returncode, done.stdout) == (1, "")
    assert all(text in done.stderr for text in named), done.stderr


def test_a_symbol_that_was_stripped_is_refused_by_name(procs):
    program = build(procs.folder / "toy", "gcc", "-O2", "-s", "host.c", "toy.c")
    done = vmscope("ops", "-p", procs.target([program]).pid, "--probe", "op=toy:by_hand")
    assert done.returncode == 1 and "table+4(%rip)" in done.stderr and "stripped" in done.stderr


def test_an_unreadable_argument_that_is_not_used_does_no_harm(procs, toy):
    assert totals(run(procs, [toy], "ops", "op=toy:beside,opcode=arg1")["ops"]) == {"3": ROUNDS}


def test_a_read_that_fails_at_run_time_is_counted_as_lost(procs, toy):
    report = run(procs, [toy], "ops", "op=toy:wild")
    assert (report["ops"], report["lost"], report["exact"]) == ([], ROUNDS, False)


@pytest.mark.parametrize("command", ["ops", "info"])
@pytest.mark.parametrize("probe, named", [
    ("", "empty"), ("toy:step", "toy:step"), ("op=step", "op=step"), ("jump=toy:step", "jump="),
    ("op=toy:step,opcode=first", "opcode=first"), ("op=toy:step,level=arg1", "level=arg1"),
    ("op=toy:step,op=toy:step", "twice"), ("enter=toy:call__begin", "needs a leave"),
    ("enter=toy:call__begin,file=arg2,leave=toy:call__end,name=arg0", "needs a leave"),
])
def test_a_malformed_probe_is_a_usage_error(procs, toy, command, probe, named):
    done = vmscope(command, "-p", procs.target([toy]).pid, "--probe", probe)
    assert (done.returncode, done.stdout) == (2, "") and named in done.stderr


def test_info_lists_the_probes_and_judges_a_mapping(toy):
    report = json.loads(vmscope("info", toy, "--format", "json").stdout)
    assert {probe["name"]: probe["sites"] for probe in report["probes"]}["by_hand"] == 4
    assert not report["commands"]["ops"]["available"]
    mapped = json.loads(vmscope("info", toy, "--format=json", "--probe=op=toy:step").stdout)
    assert mapped["commands"]["ops"]["source"] == "usdt"
