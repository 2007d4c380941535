"""--native: the machine's frames and the guest's, in one stack and in their true order."""
import json
import re
import subprocess
from itertools import dropwhile

import pytest

import wholes
from harness import eventually, is_rare, vmscope
from matrix import each
from wholes import builds, count, names, sample

RELAYED = ["outer", "relay_outer", "relay_inner", "callback"]
ORDERS = {"PHP": (["outer", "usort", "zend_call_function", "callback"], "PHP_MD5Update")}
LOOPS = re.compile("_PyEval_EvalFrameDefault|vm_exec|execute_ex|Builtins_Interpreter")
ROOTS = re.compile(r"/libc\.so")


def check_order(report, measured, vm):
    calls, leaf = ORDERS.get(vm, (RELAYED, "relay_burn"))
    rows, marks = report["stacks"], {*calls, leaf, "spin"}
    inside = [(row, [name for name in dropwhile("outer".__ne__, names(row)) if name in marks])
              for row in rows if "callback" in names(row)]
    assert count(row for row, _ in inside) > 0.85 * count(rows)
    wrong = [row for row, order in inside
             if order not in (calls, [*calls, leaf], [*calls, "spin"])]
    assert is_rare(count(wrong), count(rows)), wrong[:3]
    in_c = count(row for row, order in inside if order[-1] == leaf)
    assert in_c / count(row for row, _ in inside) == pytest.approx(measured, abs=0.03)
    assert is_rare(count(row for row in rows if row["truncated"]) + report["lost"], count(rows))
    for frame in (frame for row in rows for frame in row["stack"]):
        assert not LOOPS.match(frame["name"])
        if wholes.plain(frame["name"]) in ("callback", leaf):
            assert frame.get("native", False) == (frame["name"] == leaf)


def quick(*names):
    return [build for build in builds() if f"{build.vm} {build}" in names]


@each(builds(), native="yes")
def test_guest_c_callback_and_c_again_are_in_order(procs, build):
    report, measured = sample(procs, wholes.start(procs, build), "outer", "--native")
    check_order(report, measured, build.vm)
    assert any(ROOTS.search(frame["file"] or "") for frame in report["stacks"][0]["stack"][-2:])
    assert report["tracer_peak_bytes"] < 64 << 20


@each(quick("Ruby 4.0-stripped", "PHP 8.1", "PHP 8.5"))
def test_compiled_code_keeps_that_order(procs, build):
    check_order(*sample(procs, wholes.start(procs, build, jit=True), "outer", "--native"), build.vm)


@each(quick("PHP 8.5", "Lua 5.4-Debian-12", "LuaJIT 2.1-Debian-12"))
def test_a_fiber_keeps_that_order(procs, build):
    check_order(*sample(procs, wholes.start(procs, build), "fiber", "--native"), build.vm)


@pytest.fixture
def python(procs):
    return wholes.start(procs, *quick("CPython 3.11-Debian-12"))


def test_a_function_with_no_name_is_named_by_its_start(procs, python):
    frames = {(frame["file"], frame["name"]) for row in
              sample(procs, python, "outer", "--native")[0]["stacks"] for frame in row["stack"]}
    unnamed = {name for file, name in frames if file == "/usr/bin/python3.11" and "+" in name}
    listing = subprocess.check_output(["readelf", "--debug-dump=frames", "/usr/bin/python3.11"])
    starts = {f"python3.11+{int(at, 16):#x}" for at in re.findall(rb"pc=(\w+)\.\.", listing)}
    assert unnamed and unnamed <= starts


def test_depth_counts_the_frames_that_are_shown(procs, python):
    report = sample(procs, python, "outer", "--native", "--depth", 12)[0]
    assert max(len(row["stack"]) for row in report["stacks"]) == 12
    assert report["cuts"]["depth"] == count(row for row in report["stacks"] if row["truncated"])


def test_a_waiting_thread_has_its_machine_frames(procs, python):
    assert python.go("asleep") == "asleep"
    dumped = eventually(lambda: json.loads(vmscope(
        "dump", "-p", python.pid, "--native", "--format", "json").stdout)["dump"][0],
        lambda row: row["syscall"] == "read")
    waited = procs.attach("stacks", python, "--wall", "--native", "-d", 0.2).report(False)
    for row in dumped, waited["stacks"][0]:
        order = ["_start", "asleep", "relay_outer", "relay_inner", "wait", "read"]
        assert [name for name in names(row) if name in order] == order and not row["truncated"]


def test_a_library_that_is_loaded_later_is_unwound(procs):
    library = wholes.extension("CPython")
    script = f"""import ctypes, time
burn = ctypes.CDLL("{library}").relay_burn
while time.thread_time() < 1: burn()"""
    report, _ = procs.launch("stacks", ["/usr/bin/python3", "-c", script],
                             "--native", "--rate", 999)
    whole = [row for row in report["stacks"] if not row["truncated"]]
    assert count(row for row in whole if "relay_burn" in names(row)) > 0.7 * report["events"]
    assert all(names(row)[0] == "_start" or "ld-linux" in row["stack"][-1]["file"] for row in whole)


def test_threads_with_no_guest_code_get_their_machine_stack(procs):
    report, _ = sample(procs, wholes.start(procs, *quick("Node 20")), "compiling", "--native")
    helpers = [row for row in report["stacks"] if "main" not in names(row)]
    assert any("v8::internal::compiler::" in frame["name"]
               for row in helpers for frame in row["stack"])
    assert count(row for row in helpers if "start_thread" in names(row)) > 0.9 * count(helpers)
    assert "no_guest_frame" not in report["cuts"]
