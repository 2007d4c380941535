"""vmscope info says what the commands then do."""
import json

import pytest

from harness import VMSCOPE, WORKLOADS, vm, vmscope

TCL = [vm("tclsh"), WORKLOADS / "usdt" / "known.tcl"]
PYTHON = ["/usr/bin/python3.11", WORKLOADS / "usdt" / "calls.py"]


def info(*args, **options):
    done = vmscope("info", *args, "--format", "json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("argv, name", [(TCL, "tcl"), (PYTHON, "python")])
def test_each_verdict_is_what_the_command_does(procs, argv, name):
    target = procs.target(argv)
    report = info("-p", target.pid)
    assert (report["target"]["vm"], report["target"]["pid"]) == (name, target.pid)
    for command in ["ops", "calls", "exits", "stacks"]:
        verdict = report["commands"][command]
        done = vmscope(command, "-p", target.pid, "-d", 0.05, "--format", "json")
        assert (done.returncode == 0) == verdict["available"], done.stderr
        if verdict["available"]:
            ran = json.loads(done.stdout)
            assert (ran["source"], ran["exact"]) == (verdict["source"], verdict["exact"])
            assert verdict["cost"]
        else:
            assert verdict["reason"] in done.stderr


def test_a_file_needs_no_process(procs):
    report = info(vm("tclsh"))
    version = procs.target([vm("tclsh")], ready=False).go("puts $tcl_patchLevel; flush stdout")
    assert (report["target"]["version"], report["target"]["pid"]) == (version, None)
    assert report["commands"]["ops"]["event_ns"] == report["kernel"]["trap_ns"] > 0
    text = vmscope("info", vm("tclsh"), "--list-probes").stdout
    assert all(part in text for part in [f"tcl {version}", "usdt, exact", "tcl:inst__start"])


def test_source_and_exact_override_the_choice():
    assert info(PYTHON[0])["commands"]["ops"]["source"] == "sample"
    assert info(PYTHON[0], "--exact")["commands"]["ops"]["source"] != "sample"
    calls = info(PYTHON[0], "--source", "usdt")["commands"]["calls"]
    assert calls["source"] == "usdt" and "SystemError" in str(calls["warnings"])


def test_a_program_that_is_no_vm_gets_the_cure():
    report = info("/bin/true")
    assert not report["commands"]["ops"]["available"]
    assert "--probe" in report["commands"]["ops"]["hint"]


def test_missing_rights_are_named(procs):
    powerless = ["setpriv", "--bounding-set=-bpf,-perfmon,-sys_admin", "--inh-caps=-all"]
    tracer = procs.target([*powerless, VMSCOPE, "info", vm("tclsh"), "--format=json"], ready=False)
    report = json.loads(tracer.stdout.read())
    assert report["kernel"]["missing_rights"] == "CAP_BPF, CAP_PERFMON"
    assert not report["kernel"]["usable"] and "sudo" in report["kernel"]["hint"]
    assert report["commands"]["ops"]["source"] == "usdt"


def test_the_kind_of_link_is_told():
    assert info("/bin/true", env={"VMSCOPE_LINKS": "perf"})["kernel"]["links"] == "perf"


@pytest.mark.parametrize("args, status", [
    ([], 2), (["-p", 1, "/bin/true"], 2), (["/bin/true", "--format", "svg"], 2),
    (["/no/such/file"], 1), ([__file__], 1), (["-p", 2**31 - 1], 1),
])
def test_bad_input_gets_an_error(args, status):
    done = vmscope("info", *args)
    assert (done.returncode, done.stdout) == (status, "") and done.stderr
