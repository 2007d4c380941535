"""CPython under what changes the way it runs: greenlets, sub-interpreters, and its own probes."""
import json
import socket

import pytest

from harness import eventually, totals, vmscope, without_own_work
from pythons import DEBIAN, HERE

NOT_UTF8 = """
input("ready\\n")
for _ in range(7): exec(compile("(lambda: len(''))()", "\\udcff", "exec"))
input("alive\\n")"""
LAMBDAS = """
input("ready\\n")
one, other = lambda n: n + 1, lambda n: n + 1
for n in range(30): one(n), one(n), other(n)
input("done\\n")"""


def test_each_greenlet_has_its_own_frames_and_time(procs):
    target = procs.target([DEBIAN, HERE / "greenlets.py"])
    tracer = procs.attach("calls", target, "--exact")
    said = json.loads(target.go())
    report = tracer.report()
    rows = {row["name"]: row for row in report["calls"]}
    assert report["exact"] and report["lost"] == 0
    assert [rows[name]["count"] for name in said["ran"]] == [20, 20, 71]
    for name, ran in said["ran"].items():
        assert ran <= rows[name]["self_ns"] == rows[name]["total_ns"], name
    assert sum(rows[name]["self_ns"] for name in [*said["ran"], "rounds"]) <= said["all"]
    assert rows["rounds"]["total_ns"] == rows["rounds"]["self_ns"] + rows["first"]["self_ns"]


def ask(path, mount):
    """The CPU time that one request took."""
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(path))
        client.sendall(f"GET /{mount}/ HTTP/1.0\r\n\r\n".encode())
        return float(client.makefile().read().split()[-1])


@pytest.mark.parametrize("threads", [1, 3])
def test_each_uwsgi_mount_gets_its_share_and_its_calls(procs, threads):
    path, mounts = procs.folder / "http", ["shop", "blog"]
    with (procs.folder / "log").open("wb") as log:
        server = procs.target(
            ["uwsgi-core", "--plugin", "python3", "--http-socket", path, "--manage-script-name",
             "--threads", threads, *(f"--mount=/{mount}={HERE}/mounted.wsgi" for mount in mounts)],
            ready=False, stderr=log)
    eventually(lambda: b"spawned uWSGI" in (procs.folder / "log").read_bytes())
    tracer = procs.attach("stacks", server, "--rate", 1000)
    spent = {mount: sum(ask(path, mount) for _ in range(15)) for mount in mounts}
    samples = totals(without_own_work(tracer.report())["stacks"],
                     lambda row: " ".join(frame["name"] for frame in row["stack"]))
    shop, blog = (samples.get(f"compute for_{mount} application", 0) for mount in mounts)
    assert blog / (shop + blog) == pytest.approx(spent["blog"] / sum(spent.values()), abs=0.03)
    tracer = procs.attach("calls", server, "--exact")
    for mount in "shop", "blog", "blog":
        ask(path, mount)
    calls = totals(tracer.report()["calls"])
    assert (calls["for_shop"], calls["for_blog"], calls["compute"]) == (1, 2, 3)


@pytest.mark.parametrize("flags", [[], ["--source", "usdt"]])
def test_a_file_name_that_is_not_utf8_does_no_harm(procs, flags):
    target = procs.target([DEBIAN, "-c", NOT_UTF8])
    tracer = procs.attach("calls", target, "--exact", *flags)
    assert target.go() == "alive"
    rows = [row for row in tracer.report()["calls"] if row["file"] == "\\udcff"]
    assert totals(rows) == {"<module>": 7, "<lambda>": 7}


def test_only_the_harmless_probes_can_be_mapped(procs):
    target = procs.target([DEBIAN, "-c", NOT_UTF8])
    done = vmscope("calls", "-p", target.pid, "-d", 0.01, "--probe",
                   "enter=python:function__entry,name=arg1,leave=python:function__return")
    assert done.returncode == 1 and "SystemError" in done.stderr
    tracer = procs.attach("ops", target, "--exact", "--probe", "op=python:audit,opcode=arg0")
    assert target.go() == "alive"
    assert totals(tracer.report()["ops"])["compile"] == 7


def test_lambdas_on_one_line_stay_apart(procs):
    target = procs.target([DEBIAN, "-c", LAMBDAS])
    tracer = procs.attach("calls", target, "--exact")
    assert target.go() == "done"
    line = LAMBDAS.splitlines()[2]
    rows = [row for row in tracer.report()["calls"] if row["name"] == "<lambda>"]
    assert totals(rows, "variant") == {f"column {line.index('n + 1') + 1}": 60,
                                       f"column {line.rindex('n + 1') + 1}": 30}
