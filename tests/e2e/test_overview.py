"""`vmscope -p PID`, against what the VMs measure of themselves."""
import json
import re
import shlex
import subprocess

import pytest

import deopt_vms
import wholes
from harness import ENVIRONMENT, VMSCOPE, WORKLOADS, Tracer, flags_for, vm, vmscope
from rubies import JITS, ruby

PYTHON = "/usr/bin/python3.11"


def look(procs, target, line, *flags):
    """The screen of a look that spans one step of the target, and the target's answer."""
    output = procs.folder / "screen.txt"
    with output.open("wb") as stdout:
        tracer = Tracer([VMSCOPE, *flags_for(target), "-d", "600", *flags], stdout=stdout,
                        stderr=subprocess.PIPE, bufsize=0, env=ENVIRONMENT)
    tracer.output = output
    procs.started.append(tracer)
    tracer.await_attached()
    answer = target.go(line)
    return one_screen(tracer.text()), answer


def one_screen(text):
    lines = text.splitlines()
    assert len(lines) <= 24 and max(map(len, lines[:-1])) <= 80, text
    return text


def percent(text, pattern):
    found = re.search(pattern.replace("%", r"([\d.]+)%"), text)
    assert found, text
    return float(found[1]) / 100


def advice(text):
    return shlex.split(text.splitlines()[-1].removeprefix("Next: vmscope "), comments=True)


def test_waiting_is_what_the_program_times_and_an_idle_thread_is_left_out(procs):
    target = procs.target([PYTHON, WORKLOADS / "waits" / "shares.py"])
    text, napping = look(procs, target, "90")
    assert "It is mostly waiting for a sleep to end." in text
    assert percent(text, "a sleep to end %") == pytest.approx(float(napping), abs=0.2)
    assert re.search(r"Hottest lines\n.*% +nap +shares.py:14 +waiting for a sleep", text)
    assert "left out: 1 thread that only waited, for a lock" in text
    assert "--wall" in advice(text)
    assert vmscope(*advice(text), "-d", 0.01, cwd=procs.folder).returncode == 0


def test_the_collectors_share_is_that_of_the_vms_own_timer(procs):
    target = wholes.start(procs, deopt_vms.named(wholes.builds("CPython"), "3.14"))
    text, measured = look(procs, target, "garbage")
    assert percent(text, "Collector: +%") == pytest.approx(float(measured), abs=0.25)
    assert "in [gc]" in text


@pytest.mark.parametrize("name, build", [("Node", "20"), ("Java", "11")])
def test_interpreted_time_is_told_from_compiled(procs, name, build):
    target = wholes.start(procs, deopt_vms.named(wholes.builds(name), build),
                          *["--no-sparkplug"] * (name == "Node"))
    text, measured = look(procs, target, "tiers")
    assert percent(text, "% interpreted") == pytest.approx(float(measured), abs=0.25)
    assert re.search(r"cold +whole\.j", text, re.I) and "Side exits:" in text


@pytest.mark.parametrize("name, build", [("PHP", "8.5"), ("Lua", "5.4-Debian-12")])
def test_builtins_are_named_beside_their_lines(procs, name, build):
    target = wholes.start(procs, deopt_vms.named(wholes.builds(name), build))
    text, measured = look(procs, target, "builtin")
    assert percent(text, "Builtins: +%") == pytest.approx(float(measured), abs=0.25)
    assert re.search(r"whole\.\w+:\d+ +in \w+", text)


def test_a_few_exits_are_those_that_yjit_counts(procs):
    target = procs.target(ruby(JITS[0], "exits.rb", stats=True))
    text, counted = look(procs, target, "storm 200")
    assert f"Side exits:  {json.loads(counted)['exits']:,} from compiled code" in text
    assert re.search(r"% +\S+#add +\w+.rb:\d+ +opt_plus", text)


def test_a_storm_of_exits_is_a_lower_bound_and_leads_to_exits(procs):
    text, _ = look(procs, procs.target(ruby(JITS[0], "exits.rb")), "storm 3000000")
    assert re.search(r"Side exits:  at least .* or more", text)
    assert percent(text, "probes took %") < 0.1 and advice(text)[0] == "exits"


def test_an_sdk_vm_has_its_lines_and_its_waits(procs):
    toy = procs.target([vm("toy")])
    assert "waiting for I/O." in one_screen(vmscope("-p", toy.pid, "-d", 0.2).stdout)
    assert re.search(r"inner +toy.src:21", look(procs, toy, "run 10000000")[0])


def test_a_vm_without_stacks_has_its_functions(procs):
    target = procs.target([vm("tclsh"), WORKLOADS / "sources" / "step.tcl"])
    text, _ = look(procs, target, "go")
    assert "negate" in text and advice(text)[0] == "calls"


def test_a_hung_process_leads_to_dump_and_its_names_stay_text(procs):
    name = "\\x1b[2J\\n" + "世" * 90
    target = procs.target([PYTHON, "-uc", "def f(): print('ready'); input()\n"
                           f"f.__code__ = f.__code__.replace(co_qualname='{name}', "
                           f"co_filename='{name}\\x1b')\nf()"])
    text = one_screen(vmscope("-p", target.pid, "-d", 0.2).stdout)
    assert "idle or stuck" in text and "世" in text and "\x1b" not in text
    assert advice(text) == ["dump", "-p", str(target.pid)]


def test_a_master_that_only_waits_leads_to_its_workers(procs):
    target = procs.target([PYTHON, "-uc", "import os, select\n"
                           "def work():\n while not select.select([0], [], [], 0)[0]: pass\n"
                           "if os.fork(): print('ready'); os.wait()\nelse: work()"])
    first = vmscope("-p", target.pid, "-d", 0.2).stdout
    assert "waiting for a child process" in first and "--children" in advice(first)
    assert re.search(r"% +work ", one_screen(vmscope(*advice(first), "-d", 0.3).stdout))
    assert target.finish() == 0


def test_a_cgroup_is_looked_at_whole(procs, cgroup):
    target = procs.target([PYTHON, WORKLOADS / "shop.py"])
    cgroup.take(target.pid)
    text = one_screen(vmscope(*cgroup.flags, "-d", 0.3).stdout)
    assert "1 process in" in text and "Hottest lines" in text
    assert advice(text)[1:3] == ["--cgroup", str(cgroup.path)]


def test_wrong_usage_says_what_is_right():
    for argv, words in ((["-d", 1], "give a target"), (["-p", 1, "stacks"], "comes first")):
        done = vmscope(*argv)
        assert done.returncode == 2 and words in done.stderr
