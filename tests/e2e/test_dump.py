"""`dump`, against what each VM says of its own threads and tasks."""
import json
import os
import re
import signal
import subprocess

import pytest

from deopt_vms import JAVAS
from harness import WORKLOADS, conda, eventually, vm, vmscope
from luas import LUAJITS, LUAS, SCRIPTS
from matrix import each
from pythons import builds, make_python
from roots import PHP
from rubies import MATRIX, ruby

HERE = WORKLOADS / "waits"
PYTHON = "/usr/bin/python3.11"
PYTHONS = [build for build in builds(quick="3.9 3.11 3.12 3.13-debian 3.14t 3.15")
           if re.fullmatch(r"[\d.t]+(-debian|-lib)?", build.make)]
WAITS = {"a deadlocked thread with a long name": "lock", "größe": "lock", "napper": "sleep",
         "listener": "io"}


def dump(target, *flags):
    done = vmscope("dump", "-p", target.pid, "--format", "json", *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["dump"]


def at_rest(target, *flags):
    return eventually(lambda: dump(target, *flags),
                      lambda rows: all(row["state"] == "waiting" for row in rows))


def frames(row):
    return [[frame["name"], frame["file"], frame["line"]] for frame in row["stack"]]


def start_python(procs, build, script, *arguments):
    python = make_python(build.make, procs.folder)
    return procs.target([*python.argv, HERE / script, *arguments], env=python.env)


@each(PYTHONS)
def test_pythons_threads_have_their_own_names_stacks_and_waits(procs, build):
    target = start_python(procs, build, "threads.py")
    own = json.loads(target.go())
    rows = {row["thread"]: row for row in at_rest(target)}
    assert rows.keys() == own.keys() and rows["MainThread"]["tid"] == target.pid
    for name, wait in WAITS.items():
        assert [[frame[0].split(".")[-1], *frame[1:]] for frame in frames(rows[name])] == own[name]
        assert (rows[name]["wait"], rows[name]["holds_gil"]) == (wait, False)
    assert rows["listener"]["syscall"] == "read"


@each([build for build in MATRIX if "musl" not in build.kind])
def test_rubys_threads_have_their_own_names_stacks_and_waits(procs, build):
    target = procs.target([*ruby(build.make, "")[:-1], HERE / "threads.rb"])
    own = json.loads(target.go())
    rows = {row["thread"]: row for row in at_rest(target)}
    for name, wait in WAITS.items():
        lines = [frame["line"] for frame in rows[name]["stack"]]
        assert len(lines) == len(own[name]) and rows[name]["wait"] == wait
        assert all(line in (None, said) for line, said in zip(lines, own[name])) and any(lines)
    fibers = [row for row in dump(target, "--tasks") if row["task"]]
    assert sorted(str(row["stack"]).count("#paused") for row in fibers) == [2, 3, 4]


@pytest.mark.parametrize("argv", [
    lambda: [PYTHON, HERE / "threads.py"],
    lambda: [conda("python-3.14", "python3"), HERE / "threads.py"],
    lambda: ["/usr/bin/ruby3.1", HERE / "threads.rb"],
    lambda: [conda("ruby-4.0", "ruby"), HERE / "threads.rb"],
], ids=["python-3.11", "python-3.14", "ruby-3.1", "ruby-4.0"])
def test_one_thread_holds_the_gil_and_another_waits_for_it(procs, argv):
    target = procs.target([*argv(), "busy"])

    def spinners():
        rows = [row for row in dump(target) if row["thread"] in ("one", "other")]
        assert all("spin" in row["stack"][0]["name"] for row in rows)
        return sorted((row["holds_gil"], row["wait"]) for row in rows if row["holds_gil"]
                      != (row["wait"] == "gil"))
    eventually(spinners, lambda seen: seen == [(False, "gil"), (True, None)])


@each(PYTHONS)
def test_tasks_have_their_chains_of_awaits_and_their_waiters(procs, build):
    target = start_python(procs, build, "tasks.py")
    own = json.loads(target.go())
    rows = {row["task"]: row for row in at_rest(target, "--tasks")}
    assert rows.keys() == own.keys() and {row["tid"] for row in rows.values()} == {target.pid}
    assert rows.pop("Task-1")["syscall"] == "read"
    assert {name: [frame[1:] for frame in frames(row)] for name, row in rows.items()} == {
        name: own[name] for name in rows}
    assert {name: row["awaited_by"] for name, row in rows.items() if row["awaited_by"]} == {
        "awaited": ["direct"], "first": ["gatherer"], "second": ["gatherer"], "waited": ["waiter"],
        "shielded": ["shielder"], **({"member": ["grouper"]} if "grouper" in own else {})}


def test_suspended_greenlets_are_listed(procs):
    target = procs.target([PYTHON, "-c", """if True:
        from greenlet import getcurrent, greenlet
        class Worker(greenlet): pass
        def paused(depth): paused(depth - 1) if depth else getcurrent().parent.switch()
        kept = [kind(paused) for kind in (greenlet, Worker, Worker)]
        for depth, one in enumerate(kept): one.switch(depth)
        greenlet(lambda: 0).switch(); unstarted = greenlet(paused)
        input("ready\\n")"""])
    stacks = [[frame["name"] for frame in row["stack"]]
              for row in at_rest(target, "--tasks") if row["task"]]
    assert sorted(stacks) == [["paused"] * depth for depth in (1, 2, 3)]


@each([*LUAS, *LUAJITS])
def test_a_waiting_lua_has_its_own_backtrace(procs, build):
    target = procs.target([*build.make(procs.folder), SCRIPTS / "scenes.lua"], ready=False)
    own = json.loads(target.line())["stack"]
    assert [frames(row) for row in at_rest(target)] == [own]


def test_a_lua_with_the_sdk_shows_the_builtin_that_it_waits_in(procs):
    target = procs.target([vm("lua"), SCRIPTS / "scenes.lua"], ready=False)
    own = json.loads(target.line())["stack"]
    assert [frames(row) for row in at_rest(target)] == [own]


@pytest.mark.arm64
def test_a_waiting_php_has_its_own_backtrace(procs):
    target = procs.target([PHP, "-n", WORKLOADS / "php" / "situations.php"], ready=False)
    own = json.loads(target.line())["stack"]
    assert [frames(row) for row in at_rest(target)] == [own]


@each([build for build in JAVAS if build.kind in ("", "Debian 12")])
def test_a_waiting_java_has_the_stack_that_jstack_gives(procs, build):
    subprocess.run(["javac", "--release", "11", "-d", procs.folder, WORKLOADS / "JitHot.java"],
                   check=True)
    java, = build.make()
    target = procs.target([java, "-cp", procs.folder, "JitHot"])
    said = subprocess.check_output([java[:-len("java")] + "jstack", str(target.pid)], text=True)
    own = re.findall(r"\tat (\S+?)\(.*?(?::(\d+))?\)", said.split('"main"')[1].split("\n\n")[0])
    main, = (row for row in dump(target) if "JitHot.main" in str(row["stack"]))
    assert [(frame["name"], str(frame["line"] or "")) for frame in main["stack"]] == own


def test_equal_stacks_are_grouped_and_children_are_shown(procs):
    target = procs.target([PYTHON, "-c", """if True:
        import os, threading
        for name in "abc":
            threading.Thread(target=threading.Event().wait, name=name + "\\x1b[2J").start()
        if not os.fork():
            os.read(0, 1); os._exit(0)
        input("ready\\n")"""])
    assert len({row["pid"] for row in at_rest(target, "--children")}) == 2
    text = vmscope("dump", "-p", target.pid).stdout
    assert "3 threads" in text and text.count("Event.wait") == 1 and "\x1b" not in text


def test_a_stopped_process_is_shown_as_such(procs):
    target = procs.target([PYTHON, HERE / "chains.py"])
    target.send_signal(signal.SIGSTOP)
    os.waitpid(target.pid, os.WUNTRACED)
    assert [row["wait"] for row in dump(target)] == ["stopped"]


def is_one_chain(row):
    names = [frame["name"] for frame in reversed(row["stack"])]
    return any(names == ["<module>", *(f"{letter}{n}" for n in (1, 2, 3))][:len(names)]
               for letter in "ab") and names


def test_chains_that_never_mix_are_never_mixed(procs):
    """VMSCOPE_DUMPS=10000 is the long form. `--wall` reads in the same way, far more often."""
    target = procs.target([PYTHON, HERE / "chains.py"])
    for _ in range(int(os.environ.get("VMSCOPE_DUMPS", 20))):
        row, = dump(target)
        assert row["changed"] or is_one_chain(row), row
    report = procs.attach("stacks", target, "--wall", "--rate", 1000, "-d", 1).report(False)
    assert report["events"] > 200 and all(map(is_one_chain, report["stacks"]))
    assert any(row["wait"] == "sleep" for row in report["stacks"])
