"""The tracing commands' contract: formats, exit statuses, and errors before tracing starts."""
import json
import os
import re
import signal
import subprocess

import pytest

from harness import ENVIRONMENT, VMSCOPE, conda, vm, vmscope
from toy import assert_exactly


def assert_refused(done, cause):
    lines = done.stderr.splitlines()
    assert done.returncode == 1 and len(lines) == 2, done.stderr
    assert cause in lines[0] and lines[1].startswith("hint: ")


def under(*prefix_and_args):
    return subprocess.run(list(map(str, prefix_and_args)), capture_output=True, text=True,
                          env=ENVIRONMENT)


def test_no_such_pid():
    assert_refused(vmscope("ops", "-p", 2**22 + 1), "no running process has PID 4194305")


def test_no_rights(procs):
    toy = procs.target([vm("toy")])
    done = under("setpriv", "--bounding-set=-all", VMSCOPE, "ops", "-p", toy.pid)
    assert_refused(done, "CAP_BPF, CAP_PERFMON missing")


def test_no_btf(procs):
    toy = procs.target([vm("toy")])
    done = under("unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && "$@"',
                 "sh", VMSCOPE, "ops", "-p", toy.pid)
    assert_refused(done, "no BTF")


def test_a_target_with_no_probes(procs):
    cat = procs.target(["cat"], ready=False)
    assert cat.go("echo") == "echo"
    assert_refused(vmscope("ops", "-p", cat.pid), "has no vmscope probes")
    launched = vmscope("ops", "--", "true")
    assert launched.returncode == 1 and "has no vmscope probes" in launched.stderr


def test_an_unwritable_output_stops_the_command_from_running(tmp_path):
    done = vmscope("ops", "-o", tmp_path / "no" / "x.json", "--", vm("toy"), "run 1")
    assert_refused(done, "x.json")
    assert done.stdout == ""


def test_an_existing_file_is_replaced_only_by_a_complete_report(procs, tmp_path):
    toy, output = procs.target([vm("toy")]), tmp_path / "out" / "report.json"
    output.parent.mkdir()
    output.write_text("precious")
    tracer = procs.attach("ops", toy, "-o", output)
    tracer.kill()
    tracer.wait()
    assert output.read_text() == "precious" and os.listdir(output.parent) == ["report.json"]
    tracer = procs.attach("ops", toy, "-o", output)
    toy.go("run 5")
    tracer.send_signal(signal.SIGTERM)
    assert tracer.text(interrupt=False) == ""
    assert_exactly(json.loads(output.read_text()), 5)


@pytest.mark.parametrize("args", [
    [], ["nonsense"], ["ops"], ["ops", "-p", "x"], ["ops", "-p", "1", "--", "true"],
    ["ops", "-p", "1", "-d", "-1"], ["ops", "-p", "1", "--format", "xml"],
    ["calls", "-p", "1", "--pairs"], ["ops", "-p", "1", "--depth", "5000"]])
def test_wrong_usage_exits_with_2(args):
    done = vmscope(*args)
    assert done.returncode == 2 and done.stderr and not done.stdout


@pytest.mark.parametrize("command", ["--help", "ops", "calls", "exits", "stacks"])
def test_help_has_examples(command):
    done = vmscope(command, "--help")
    assert done.returncode == 0 and "Examples:\n  vmscope " in done.stdout


@pytest.mark.parametrize("end,status", [("end 7", 7), ("end 0 11", 139)])
def test_the_status_is_the_launched_commands(procs, end, status):
    report, _ = procs.launch("ops", [vm("toy"), "run 1", end], status=status)
    assert report["target"]["exit_code"] == status


def test_formats():
    def shown(command, format):
        done = vmscope(command, "--format", format, "--", vm("toy"), "run 1500")
        assert done.stderr.count("vmscope: attached") == 1
        return done.stdout.splitlines()[1:]  # after the toy's "done"

    assert shown("ops", "counts") == ["PUSH: 3000", "ADD: 1500", "CALL: 1500"]
    assert sorted(line.count(";") for line in shown("calls", "folded")) == [0, 1]
    text = "\n".join(shown("ops", "text"))
    for part in ("3,000  50.0%  █", "6,000", "lost:", "peak memory:", "exit code:"):
        assert part in text


def test_the_duration_ends_it_and_no_events_are_explained(procs):
    toy = procs.target([vm("toy")])
    report = procs.attach("exits", toy, "-d", 0.2).report(interrupt=False)
    assert report["exits"] == [] and report["exact"] and report["seconds"] >= 0.2
    assert "the probes were live" in " ".join(report["warnings"])
    assert list(report)[-1] == "exits" and report["target"]["exit_code"] is None


def test_reason_filters_by_reason_or_opcode(procs):
    for name in ("overflow", "call"):
        report, _ = procs.launch("exits", [vm("toy"), "deep 2 5", "many 3 1"], "--reason", name)
        assert [row["count"] for row in report["exits"]] == [5]


@pytest.mark.parametrize("reason,advice", [
    ("type", "commonest reasons are overflow"), ("CALL", None)])
def test_a_reason_that_hides_every_exit_says_what_there_was(procs, reason, advice):
    report, _ = procs.launch("exits", [vm("toy"), "deep 2 5"], "--reason", reason)
    assert report["events"] + report["cuts"].get("other_reason", 0) == 5
    assert [advice in warning and "all 5" in warning for warning in report["warnings"]] == (
        [True] if advice else [])


def test_a_reason_on_a_vm_that_gives_none_points_to_the_opcodes():
    code = "def work(x) = x + x; 100.times { work(1) }; work(2**62 - 1)"
    text = vmscope("exits", "--reason", "overflow", "--", conda("ruby-4.0", "ruby"),
                   "--disable-gems", "--yjit", "-e", code).stdout
    assert "No side exits" not in text and re.search("gives no reasons.*opt_plus", text)


@pytest.mark.parametrize("flags", [["--function", "nowhere"], ["--tid", 1], ["--on-exit"]])
def test_a_filter_that_hides_a_whole_trace_is_named(flags):
    done = vmscope("trace", *flags, "--", vm("toy"), "run 3")
    assert done.stdout == "done\n" and re.search(f"note: .*, (so|and) {flags[0]} ", done.stderr)


@pytest.mark.parametrize("command", ["stacks", "top", "serve", "info", "trace"])
def test_a_debug_dir_must_exist(tmp_path, command):
    done = vmscope(command, "--debug-dir", tmp_path, "--debug-dir", tmp_path / "none", "--help")
    assert done.returncode == 2 and f"{tmp_path}/none: No such file" in done.stderr
