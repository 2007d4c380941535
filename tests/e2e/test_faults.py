"""What happens when the tracer or the target dies or stops, a map fills, or the output fails."""
import json
import random
import shlex
import signal
import subprocess
import time

import pytest

from harness import ENVIRONMENT, PATIENCE, VMSCOPE, eventually, vm
from inspect_target import bpf_objects_of, glance_at_map, has_traps, raised_semaphores, still_alive
from servers import SERVERS
from sources import SOURCES, every_source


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
    eventually(lambda: still_alive(held), lambda left: not left)
    assert not has_traps(target.pid) and raised_semaphores(target.pid) == 0


@every_source
def test_nothing_is_left_if_a_monitor_opens_the_maps_as_the_tracer_dies(procs, source):
    target, held = procs.target(source.argv()), set()
    for _ in range(8):
        tracer = procs.attach(source.command, target, *source.flags)
        objects = bpf_objects_of(tracer.pid)
        tracer.kill()
        while tracer.poll() is None:
            for number in (number for kind, number in objects if kind == "map"):
                glance_at_map(number)
        held |= objects
    assert held
    eventually(lambda: still_alive(held), lambda left: not left)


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


def test_a_full_map_is_counted(procs):
    toy = procs.target([vm("toy")])
    tracer = procs.attach("exits", toy, "--exact", "--map-size", 64)
    tracer.send_signal(signal.SIGSTOP)
    toy.go("many 1000 1")
    tracer.send_signal(signal.SIGCONT)
    report = tracer.report()
    assert report["losses"]["map_full"] > 0 and not report["exact"]
    assert sum(row["count"] for row in report["exits"]) + report["lost"] == 1000


@pytest.mark.parametrize("server,limit,kind,cause", [
    (SERVERS[1], "--map-size", "losses", "map_full"),
    (SERVERS[2], "--max-functions", "cuts", "function_limit"),
    (SERVERS[3], "--map-size", "losses", "map_full")], ids=["uprobe", "usdt", "sample"])
def test_a_full_map_is_counted_in_an_unmodified_vm(procs, server, limit, kind, cause):
    target = procs.target(server.argv)
    tracer = server.attach(procs, target, limit, 8)
    tracer.send_signal(signal.SIGSTOP)
    target.go("many 100 100")
    tracer.send_signal(signal.SIGCONT)
    report = tracer.report()
    assert report[kind][cause] > 0
    assert any(limit in warning for warning in report["warnings"])


def test_a_small_map_is_emptied_as_it_fills(procs):
    toy = procs.target([vm("toy")])
    tracer = procs.attach("exits", toy, "--exact", "--map-size", 64, "-i", 0.01)
    for names in range(10, 210, 10):
        toy.go(f"churn {names} {names}")
    reports = [json.loads(line) for line in tracer.text().splitlines()]
    seen = sum(row["count"] for report in reports for row in report["exits"])
    assert seen + sum(report["lost"] for report in reports) == sum(range(10, 210, 10))


@every_source
def test_a_full_disk_is_reported_and_keeps_the_old_file(tmp_path, source):
    command = shlex.join(map(str, [VMSCOPE, source.command, *source.flags, "-o", "out.json", "--",
                                   *source.argv(None, "now")]))
    script = f"""mount -t tmpfs -o size=4k none {tmp_path}; cd {tmp_path}; echo old >out.json
        {command} </dev/null; echo "status $?"; cat out.json"""
    done = subprocess.run(["unshare", "--mount", "sh", "-c", script], capture_output=True,
                          text=True, env=ENVIRONMENT)
    assert done.stdout.endswith("status 1\nold\n") and "No space left" in done.stderr


@every_source
def test_a_closed_pipe_ends_the_tracer_quietly(procs, source):
    target = procs.target(source.argv())
    with subprocess.Popen([VMSCOPE, source.command, "-p", str(target.pid), "-i", "0.05"],
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as tracer:
        tracer.stdout.readline()
        tracer.stdout.close()
        assert tracer.wait(PATIENCE) == 0
        assert tracer.stderr.read().splitlines()[-1].startswith(b"vmscope: attached")
    assert raised_semaphores(target.pid) == 0 and not has_traps(target.pid)
