"""What happens when the tracer or the target dies, stops, execs or lies, or the output fails."""
import json
import random
import signal
import subprocess
import time

import pytest

from harness import ENVIRONMENT, VMSCOPE, totals, vm
from inspect_target import (bpf_objects_alive, bpf_objects_of, eventually, has_traps,
                            raised_semaphores)
from sources import SOURCES, every_source
from toy import assert_exactly


@every_source
def test_kill_9_of_the_tracer_at_random_moments_leaves_nothing(procs, source):
    target = procs.target(source.argv(None, "spin"), ready=False)
    assert target.line() == "done"
    chance, held = random.Random(9), set()
    for attempt in range(200 // len(SOURCES)):
        flags = source.flags if attempt % 2 else ()
        with subprocess.Popen([VMSCOPE, source.command, "-p", str(target.pid), *map(str, flags)],
                              stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as tracer:
            if attempt % 3 == 0:
                tracer.stderr.readline()
            time.sleep(chance.uniform(0, 0.06))
            held |= bpf_objects_of(tracer.pid)
            tracer.kill()
    assert held and target.poll() is None  # it checks its own results, and exits on a wrong one
    eventually(lambda: not held & bpf_objects_alive())
    assert not has_traps(target.pid) and raised_semaphores(target.pid) == 0


@every_source
@pytest.mark.parametrize("end,code", [(None, 0), (signal.SIGSEGV, 139)])
def test_a_target_that_exits_or_crashes_gives_a_report(procs, source, end, code):
    target = procs.target(source.argv())
    tracer = procs.attach(source.command, target, *source.flags)
    assert target.go() == "done"
    target.send_signal(end) if end else target.stdin.close()
    report = tracer.report(interrupt=False)
    assert report["target"]["exit_code"] == code
    if end and source.name == "sdk":
        assert 2500 < source.count(report) <= 3000 and not report["exact"]
    else:
        source.assert_counted(report)


@every_source
def test_a_stopped_target(procs, source):
    target = procs.target(source.argv())
    target.send_signal(signal.SIGSTOP)
    tracer = procs.attach(source.command, target, *source.flags)
    target.send_signal(signal.SIGCONT)
    assert target.go() == "done"
    target.send_signal(signal.SIGSTOP)
    source.assert_counted(tracer.report())


@every_source
def test_a_target_that_dies_during_attach(procs, source):
    for delay in range(0, 60, 10):
        target = procs.target(source.argv())
        with subprocess.Popen([VMSCOPE, source.command, "-p", str(target.pid), "--format", "json"],
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE) as tracer:
            time.sleep(delay / 1000)
            target.kill()
            out, errors = tracer.communicate(timeout=120)
        assert tracer.returncode in (0, 1), errors
        assert errors.startswith(b"vmscope: ") and (tracer.returncode or json.loads(out))


@pytest.mark.parametrize("command,name", [("ops", "ADD"), ("calls", "inner")])
def test_an_exec_keeps_what_was_seen_and_follows_the_new_program(procs, command, name):
    toy = procs.target([vm("toy")])
    tracer = procs.attach(command, toy, "--exact")
    toy.go("run 200000")
    before = bpf_objects_of(tracer.pid)
    assert toy.go("exec") == "ready"
    eventually(lambda: any(kind == "link" for kind, _ in bpf_objects_of(tracer.pid) - before))
    time.sleep(0.5)
    toy.go("run 1000000")
    report = tracer.report()
    assert 1200000 - 65536 <= totals(report[command])[name] <= 1200000 and not report["exact"]


def test_a_full_map_is_counted(procs):
    toy = procs.target([vm("toy")])
    tracer = procs.attach("exits", toy, "--exact", "--map-size", 64)
    tracer.send_signal(signal.SIGSTOP)
    toy.go("many 1000 1")
    tracer.send_signal(signal.SIGCONT)
    report = tracer.report()
    assert report["losses"]["map_full"] > 0 and not report["exact"]
    assert sum(row["count"] for row in report["exits"]) + report["lost"] == 1000


def test_a_small_map_is_emptied_as_it_fills(procs):
    toy = procs.target([vm("toy")])
    tracer = procs.attach("exits", toy, "--exact", "--map-size", 64, "-i", 0.01)
    for names in range(10, 210, 10):
        toy.go(f"churn {names} {names}")
    reports = [json.loads(line) for line in tracer.text().splitlines()]
    seen = sum(row["count"] for report in reports for row in report["exits"])
    assert seen + sum(report["lost"] for report in reports) == sum(range(10, 210, 10))


def test_a_full_disk_is_reported_and_keeps_the_old_file(tmp_path):
    script = f"""mount -t tmpfs -o size=8k none {tmp_path}; cd {tmp_path}; echo old >out.json
        {VMSCOPE} calls -o out.json -- {vm("toy")} "many 5000 1"; echo "status $?"; cat out.json"""
    done = subprocess.run(["unshare", "--mount", "sh", "-c", script], capture_output=True,
                          text=True, env=ENVIRONMENT)
    assert done.stdout.endswith("status 1\nold\n") and "No space left" in done.stderr


def test_a_closed_pipe_ends_the_tracer_quietly(procs):
    toy = procs.target([vm("toy")])
    with subprocess.Popen([VMSCOPE, "ops", "-p", str(toy.pid), "-i", "0.05"],
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as tracer:
        tracer.stdout.readline()
        tracer.stdout.close()
        assert tracer.wait(120) == 0 and len(tracer.stderr.read().splitlines()) == 1
    assert raised_semaphores(toy.pid) == 0


@pytest.mark.parametrize("command,flags", [("ops", []), ("ops", ["--pairs"]), ("calls", [])])
@pytest.mark.parametrize("lie", range(5))
def test_a_target_that_lies_cannot_crash_or_hang_the_tracer(procs, command, flags, lie):
    toy = procs.target([vm("toy")])
    tracer = procs.attach(command, toy, "--exact", *flags)
    toy.go("run 100")
    toy.go(f"lie {lie}")
    report = tracer.report()
    assert report["tracer_peak_bytes"] < 256 << 20
    if lie < 2:
        assert not report["exact"]


def test_a_stalled_tracer_does_not_stall_the_target(procs):
    toy = procs.target([vm("toy")])
    tracer = procs.attach("calls", toy, "--exact")
    tracer.send_signal(signal.SIGSTOP)
    toy.go("threads 2 500001")
    tracer.send_signal(signal.SIGCONT)
    assert_exactly(tracer.report(), 1000002)
