"""Targets that fork, exec, and run many threads and fibers, through every source."""
import os
import shutil
import signal
import time

import pytest

from harness import eventually, totals, vm
from inspect_target import (bpf_objects_of, children_of, clock_ids_of, has_traps,
                            raised_semaphores)
from servers import SERVERS, every_server
from toy import assert_exactly

batched = pytest.mark.parametrize("command", ["ops", "calls"])
both_links = pytest.mark.parametrize("links", ["best", "perf"])


def probes_of(tracer):
    return bpf_objects_of(tracer.pid) | {("clock", id) for id in clock_ids_of(tracer.pid)}


def await_new_probes(server, tracer, before):
    """The last links of a plan follow its first within microseconds."""
    last = "clock" if server.source == "sample" else "link"
    eventually(lambda: any(kind == last for kind, _ in probes_of(tracer) - before))
    time.sleep(0.5)


@every_server
def test_workers_are_exact_and_split_by_pid(procs, server):
    target = procs.target(server.argv)
    target.go("prefork 2")
    tracer = server.attach(procs, target, "--children")
    target.go("jobs 4 1000")
    target.go("run 700")
    report = tracer.report()
    server.assert_counted(report, 4700)
    server.assert_counted(report, 700, target.pid)
    if server.source != "sdk":  # the toy's workers race for their jobs
        for worker in children_of(target.pid):
            server.assert_counted(report, 2000, worker)
    assert report["exact"] == (server.source != "sample")


@every_server
def test_a_new_worker_is_followed_and_only_the_sdk_vouches_for_its_start(procs, server):
    target = procs.target(server.argv)
    tracer = server.attach(procs, target, "--children")
    before = probes_of(tracer)
    target.go("prefork 1")
    await_new_probes(server, tracer, before)
    target.go("jobs 2 1000")
    report = tracer.report()
    server.assert_counted(report, 2000, *children_of(target.pid))
    server.assert_counted(report, 0, target.pid)
    assert report["exact"] == (server.source == "sdk")
    assert any("before its probes" in warning for warning in report["warnings"]) == (
        server.source in ("uprobe", "usdt"))


@batched
@both_links
def test_sdk_workers_are_exact_from_their_first_opcode(procs, command, links):
    server = procs.target([vm("toy")])
    server.go("prefork 2")
    tracer = procs.attach(command, server, "--exact", "--children", env={"VMSCOPE_LINKS": links})
    server.go("jobs 6 20001")
    server.go("spawn 3 70001")
    server.go("run 17")
    report = tracer.report()
    assert_exactly(report, 6 * 20001 + 3 * 70001 + 17)
    by_pid = totals([row for row in report[command] if row["name"] in ("ADD", "inner")], "pid")
    assert by_pid[server.pid] == 17 and list(by_pid.values()).count(70001) == 3


@pytest.mark.parametrize("server,links", [*((server, "best") for server in SERVERS),
                                          (SERVERS[0], "perf"), (SERVERS[2], "perf")],
                         ids=lambda value: getattr(value, "source", value))
def test_without_children_they_are_neither_counted_nor_left_slowed(procs, server, links):
    target = procs.target(server.argv)
    tracer = server.attach(procs, target, env={"VMSCOPE_LINKS": links})
    target.go("prefork 1")
    target.go("jobs 1 2000")
    worker, = children_of(target.pid)
    if (server.source, links) != ("usdt", "perf"):  # so many perf links go one by one, when hit
        eventually(lambda: raised_semaphores(worker) == 0 and not has_traps(worker))
    assert has_traps(target.pid) == (server.source != "sample")
    server.assert_counted(tracer.report(), 0)


@every_server
@pytest.mark.parametrize("work,rounds", [("threads 200 10", 2000), ("brief 2000 2", 4000)])
def test_200_threads_and_thousands_of_short_ones(procs, server, work, rounds):
    target = procs.target(server.argv)
    tracer = server.attach(procs, target, *("--rate", 20000) * (server.source == "sample"))
    target.go(work)
    server.assert_counted(tracer.report(), rounds)


def test_200_threads_and_thousands_of_short_ones_calling_python_functions(procs):
    code = """if True:
        import threading
        def work(barrier): barrier.wait()
        for count in [200] + [4] * 500:
            barrier = threading.Barrier(count)
            threads = [threading.Thread(target=work, args=[barrier]) for _ in range(count)]
            for thread in threads: thread.start()
            for thread in threads: thread.join()"""
    report, _ = procs.launch("calls", ["/usr/bin/python3.11", "-c", code])
    assert totals(report["calls"])["work"] == 2200 and report["exact"]


@pytest.mark.parametrize("server", SERVERS[1:], ids=lambda server: server.source)
def test_fibers_with_native_stacks_of_their_own(procs, server):
    target = procs.target(server.argv)
    tracer = server.attach(procs, target)
    target.go("fibers 2000")
    server.assert_counted(tracer.report(), 2000)


@pytest.mark.parametrize("server", SERVERS[1:], ids=lambda server: server.source)
def test_librubys_file_replaced_after_start(procs, tmp_path, server):
    library = shutil.copy("/usr/lib/x86_64-linux-gnu/libruby-3.1.so.3.1", tmp_path)
    target = procs.target(server.argv, env={"LD_LIBRARY_PATH": str(tmp_path)})
    assert library in open(f"/proc/{target.pid}/maps").read()
    os.unlink(library)
    shutil.copy("/bin/true", library)
    tracer = server.attach(procs, target)
    target.go("run 2000")
    server.assert_counted(tracer.report(), 2000)


@every_server
def test_an_exec_keeps_what_was_seen_and_follows_the_new_program(procs, server):
    target = procs.target(server.argv)
    tracer = server.attach(procs, target)
    target.go("run 3000")
    before = probes_of(tracer)
    assert target.go("exec") == "ready"
    await_new_probes(server, tracer, before)
    target.go("run 5000")
    report = tracer.report()
    assert not report["exact"]
    if server.source == "sdk":  # an exec loses the last batch, of four events a round
        assert 8000 - 256 <= server.count(report) <= 8000
    else:
        server.assert_counted(report, 8000)


@every_server
def test_a_stalled_tracer_does_not_stall_the_target(procs, server):
    target = procs.target(server.argv)
    tracer = server.attach(procs, target)
    tracer.send_signal(signal.SIGSTOP)
    target.go("threads 2 5001")
    tracer.send_signal(signal.SIGCONT)
    server.assert_counted(tracer.report(), 10002)
