"""The shares of the collector, the compiler, builtins and tiers, against the VMs' own clocks."""
import json

import pytest

import deopt_vms
import wholes
from harness import totals, vmscope
from matrix import each
from wholes import builds, count, names, sample

# The VM's clock then times all of the collector's work, and nothing runs beside the scene.
ALONE = {"Node": ["--single-threaded", "--no-incremental-marking"],
         "Java": ["-XX:+UseSerialGC", "-Xbatch", "-Xmn16m"]}
JITS = [*builds("Node", "Java"),
        *(build for build in builds("Ruby") if build.version >= "3.4")]


def named(vm, name):
    return deopt_vms.named(builds(vm), name)


@each(builds("CPython", "Ruby", "PHP", "Node", "Java"))
def test_the_collectors_share_is_that_of_the_vms_own_timer(procs, build):
    target = wholes.start(procs, build, *ALONE.get(build.vm, []))
    report, measured = sample(procs, target, "garbage")
    if report["shares"]["gc"] is None:
        assert (build.vm, build.kind) == ("Node", "stripped")
        return
    collecting = [row for row in report["stacks"] if names(row)[-1:] == ["[gc]"]]
    assert report["shares"]["gc"] == pytest.approx(count(collecting) / report["events"], abs=1e-4)
    assert measured > 0.1 and report["shares"]["gc"] == pytest.approx(measured, abs=0.03)
    assert count(row for row in collecting if "garbage" in names(row)) > 0.9 * count(collecting)


@each([named("CPython", "3.14"), named("Ruby", "3.1-Debian-12"), named("PHP", "8.5"),
       named("Lua", "5.4-Debian-12"), named("Node", "20"), named("Java", "11")])
def test_builtins_are_told_from_guest_code(procs, build):
    report, measured = sample(procs, wholes.start(procs, build), "builtin")
    shares = report["shares"]
    assert shares["builtins"] / (shares["builtins"] + shares["guest"]) == pytest.approx(
        measured, abs=0.03)


def settled(target):
    """Loading what the scene needs is a visible part of its first run."""
    target.go("tiers")
    return target


@each(JITS)
def test_interpreted_time_is_told_from_compiled(procs, build):
    flags = ["--no-sparkplug"] * (build.vm == "Node")
    report, measured = sample(procs, settled(wholes.start(procs, build, *flags, jit=True)), "tiers")
    assert report["shares"]["interpreted"] == pytest.approx(measured, abs=0.03)
    assert report["shares"]["compiled"] == pytest.approx(1 - measured, abs=0.03)


def test_the_compilers_share_is_that_of_yjits_own_timer(procs):
    target = wholes.start(procs, named("Ruby", "4.0-conda-forge"), jit=True)
    report, measured = sample(procs, target, "compiling")
    assert report["shares"]["jit"] == pytest.approx(measured, abs=0.03)
    assert names(report["stacks"][0])[-2:] == ["fresh", "[jit]"]


def test_what_a_stripped_build_hides_is_said_and_not_given_as_zero(procs):
    target = wholes.start(procs, named("Ruby", "4.0-stripped"), jit=True)
    report, _ = sample(procs, target, "compiling")
    (saved := procs.folder / "saved.json").write_text(json.dumps(report))
    assert report["shares"]["jit"] is None
    assert json.loads(vmscope("report", saved, "--format", "json").stdout) == report
    assert "not told apart: the JIT compiler" in vmscope("report", saved).stdout


@pytest.mark.parametrize("vm, name, flags", [("PHP", "8.5", []), ("Node", "20", ALONE["Node"])])
def test_the_compiler_is_inside_the_frame_that_set_it_off(procs, vm, name, flags):
    target = wholes.start(procs, named(vm, name), *flags, jit=True)
    compiling = [row for row in sample(procs, target, "compiling")[0]["stacks"]
                 if names(row)[-1] == "[jit]"]
    assert count(row for row in compiling if "compiling" in names(row)) > 100
    idle = sample(procs, target, "builtin")[0]
    assert idle["shares"]["jit"] < 0.03


@each(builds("Node", "Java"), ops="sample")
def test_interpreted_frames_have_their_opcodes(procs, build):
    node = build.vm == "Node"
    target = settled(wholes.start(procs, build, *["--no-sparkplug"] * node))
    report, measured = sample(procs, target, "tiers", "--by", "function", command="ops")
    cold = totals(row for row in report["ops"] if row["function"].endswith("cold"))
    assert sum(cold.values()) / report["events"] == pytest.approx(measured, abs=0.03)
    assert {"ModSmi", "JumpLoop"} <= set(cold) if node else {"lrem", "putstatic"} <= set(cold)
    assert totals(report["ops"])["[jit code]"] / report["events"] == pytest.approx(
        1 - measured, abs=0.03)


def test_a_worker_thread_has_its_own_stack(procs):
    rows = sample(procs, wholes.start(procs, named("Node", "20")), "worker")[0]["stacks"]
    spinning = [row for row in rows if "spin" in names(row)]
    assert count(spinning) > 1000
    assert all("inWorker" in names(row) and not row["truncated"] for row in spinning)


@pytest.mark.parametrize("flags", [[], ["-Xint"]], ids=["compiled", "interpreted"])
def test_a_virtual_thread_has_the_frames_that_it_left_in_the_heap(procs, flags):
    target = wholes.start(procs, named("Java", "25"), *flags)
    rows = sample(procs, target, "virtual", "--rate", 500)[0]["stacks"]
    spinning = [row for row in rows if "spin" in names(row)]
    whole = [row for row in spinning if not row["truncated"] and names(row).count("descend") == 101
             and "ForkJoinWorkerThread" in row["stack"][-1]["name"]]
    assert count(whole) > 0.98 * count(spinning) > 100
