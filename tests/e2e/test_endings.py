"""However a run ends, the target's code and semaphores are again as in its files."""
import os
import select
import signal

import pytest

from harness import PATIENCE, eventually
from inspect_target import (bpf_objects_of, family_of, has_traps, kill_all, pidfds_of,
                            raised_semaphores, still_alive)
from roots import PYTHON
from sources import SCRIPTS

every_link = pytest.mark.parametrize("links", ["best", "perf"])


def is_as_in_its_files(target):
    return not has_traps(target.pid) and raised_semaphores(target.pid) == 0


def attach(procs, links, *flags):
    target = procs.target([PYTHON, "-S", SCRIPTS / "step.py"])
    tracer = procs.attach("calls", target, *flags, env={"VMSCOPE_LINKS": links})
    return target, tracer


@pytest.mark.arm64
@every_link
@pytest.mark.parametrize("flags,number", [(["--exact"], signal.SIGINT), ([], signal.SIGTERM),
                                          (["-d", 0.1], None)], ids=["int", "term", "duration"])
def test_nothing_is_left_by_the_time_that_it_has_exited(procs, links, flags, number):
    target, tracer = attach(procs, links, *flags)
    if number:
        assert has_traps(target.pid)
        tracer.send_signal(number)
    assert tracer.wait(PATIENCE) == 0
    assert is_as_in_its_files(target)


def kill(target, tracer):
    tracer.kill()


def crash(target, tracer):
    tracer.send_signal(signal.SIGABRT)


def kill_while_stopped(target, tracer):
    tracer.send_signal(signal.SIGSTOP)
    os.waitpid(tracer.pid, os.WUNTRACED)
    tracer.kill()


def kill_family(target, tracer):
    kill_all(pidfds_of(family_of(tracer.pid)))


def once_links_close(tracer, cause):
    def links():
        return {held for held in bpf_objects_of(tracer.pid) if held[0] == "link"}
    before = links()
    cause()
    while tracer.poll() is None and links() >= before:
        pass


def kill_family_as_it_exits(target, tracer):
    once_links_close(tracer, tracer.terminate)
    kill_family(target, tracer)


def kill_as_the_governor_closes(target, tracer):
    once_links_close(tracer, target.send)
    tracer.kill()


@pytest.mark.arm64
@every_link
@pytest.mark.parametrize("end", [kill, crash, kill_while_stopped, kill_family,
                                 kill_family_as_it_exits, kill_as_the_governor_closes])
def test_nothing_is_left_after_a_violent_end(procs, links, end):
    target, tracer = attach(procs, links, "--max-overhead", 0.01)
    held, family = bpf_objects_of(tracer.pid), pidfds_of(family_of(tracer.pid))
    assert has_traps(target.pid)
    end(target, tracer)
    for pidfd in family:
        assert select.select([pidfd], [], [], PATIENCE)[0], "a process outlived the tracer"
    kill_all(family)
    eventually(lambda: is_as_in_its_files(target) and not still_alive(held))


@every_link
def test_without_its_keeper_the_tracer_closes_the_probes_and_says_so(procs, links):
    target, tracer = attach(procs, links)
    kill_all(pidfds_of(family_of(tracer.pid)[1:]))
    eventually(lambda: is_as_in_its_files(target))
    report = tracer.report()
    assert not report["exact"] and "stopped early" in str(report["warnings"])
