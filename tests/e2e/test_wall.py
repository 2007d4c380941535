"""`stacks --wall` and `--threads`, and the formats that show them."""
import json
import re

import pytest

from harness import WORKLOADS, Processes, conda, totals, vm, vmscope
from readers import decode_pprof, folded
from recordings import report, save
from roots import PYTHON

SHARES = [PYTHON, WORKLOADS / "waits" / "shares.py"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A recording, its file, and the workload's own share of sleep."""
    folder = tmp_path_factory.mktemp("wall")
    with Processes(folder) as procs:
        target = procs.target(SHARES)
        tracer = procs.attach("stacks", target, "--wall", "--threads", "--rate", 1000)
        share = float(target.go("150"))
        recording = tracer.report()
    return recording, save(folder, recording), share


@pytest.mark.arm64
def test_a_known_share_of_waiting_comes_out(run):
    recording, _, share = run
    leaves = totals(recording["stacks"], lambda row: row["stack"][0]["name"])
    assert leaves["nap"] / (leaves["nap"] + leaves["work"]) == pytest.approx(share, abs=0.03)
    states = totals(recording["stacks"],
                    lambda row: (row["stack"][0]["name"], row["state"], row["wait"]))
    assert states["nap", "waiting", "sleep"] > 0.8 * leaves["nap"]
    assert ("work", "waiting", "sleep") not in states and states["work", "running", None]


@pytest.mark.arm64
def test_a_thread_that_never_wakes_is_there_all_the_time(run):
    recording, _, _ = run
    threads = totals(recording["stacks"], "thread")
    for name in ("idler", "MainThread"):
        assert threads[name] == pytest.approx(recording["seconds"] * recording["rate"], rel=0.1)


def test_a_saved_recording_keeps_states_and_threads(run):
    recording, path, _ = run
    again = json.loads(report(path, "--format", "json"))
    assert again["stacks"] == recording["stacks"] and again["wall"] and again["threads"]


def test_every_format_shows_the_waits(run, tmp_path):
    recording, path, _ = run
    waiting = totals(recording["stacks"], "state")["waiting"]
    stacks = folded(report(path, "--format", "folded"))
    assert sum(count for stack, count in stacks.items() if ";[waiting for" in stack) == waiting
    assert re.search(r"idler \(thread \d+\) +waiting for a lock", report(path))
    assert re.search(r'class="c20".*<title>\[waiting for a lock\]', report(path, "--format", "svg"))
    report(path, "-o", tmp_path / "out.pprof")
    profile = decode_pprof(tmp_path / "out.pprof")
    kinds = [profile["string_table"][kind["type"][0]] for kind in profile["sample_type"]]
    sums = dict(zip(kinds, map(sum, zip(*(sample["value"] for sample in profile["sample"])))))
    period = 10 ** 9 // recording["rate"]
    assert sums == {"samples": recording["events"], "wall": recording["events"] * period,
                    "cpu": (recording["events"] - waiting) * period}


def test_viewers_get_a_track_for_each_thread(run):
    recording, path, _ = run
    threads = totals(recording["stacks"], "thread")
    profiles = json.loads(report(path, "--format", "speedscope"))["profiles"]
    assert {profile["name"].split()[0]: sum(profile["weights"]) for profile in profiles} == threads
    events = json.loads(report(path, "--format", "perfetto"))["traceEvents"]
    names = {event["tid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    ends = {name: max(event["ts"] + event["dur"] for event in events
                      if event["ph"] == "X" and event["tid"] == tid) for tid, name in names.items()}
    assert ends == pytest.approx({name: count * 1e6 / recording["rate"]
                                  for name, count in threads.items()}, abs=1)


def test_wall_time_is_not_merged_with_cpu_time(run, procs):
    cpu = procs.attach("stacks", procs.target(SHARES)).report()
    done = vmscope("report", run[1], save(procs.folder, cpu))
    assert done.returncode == 1 and "--wall" in done.stderr


@pytest.mark.parametrize("argv, waits", [
    (["/usr/bin/ruby3.1", "-e", "puts 'ready'; $stdout.flush; gets"], "Kernel#gets"),
    (["php8.2", "-n", "-r", 'echo "ready\\n"; fgets(STDIN);'], "fgets"),
    (["lua5.4", "-e", "print('ready') io.flush() io.read()"], "read"),
    ([vm("lua"), "-e", "print('ready') io.flush() io.read()"], "read")],
    ids=["ruby", "php", "lua", "sdk"])
def test_other_vms_wait_too(procs, argv, waits):
    recording = procs.attach("stacks", procs.target(argv), "--wall", "-d", 0.5).report(False)
    seen = sum(row["count"] for row in recording["stacks"]
               if row["wait"] == "io" and waits in [frame["name"] for frame in row["stack"]])
    assert seen == pytest.approx(recording["seconds"] * 99, abs=6)


@pytest.mark.parametrize("version", ["3.14", "3.15"])
def test_a_running_task_goes_on_into_those_that_await_it(procs, version):
    target = procs.target([conda(f"python-{version}", "python3"), "-c", """if True:
        import asyncio, time
        async def work():
            end = time.thread_time() + 0.2
            while time.thread_time() < end: pass
        async def fetch(): await asyncio.gather(work(), work())
        async def view(): await fetch()
        async def main(): await asyncio.create_task(view())
        input("ready\\n"); asyncio.run(main()); input("done\\n")"""])
    tracer = procs.attach("stacks", target)
    target.go()
    stacks = {tuple(frame["name"] for frame in row["stack"]) for row in tracer.report()["stacks"]}
    assert {stack[:5] + stack[-1:] for stack in stacks if stack[0] == "work"} == {
        ("work", "fetch", "view", "main", "Handle._run", "<module>")}


def test_a_coroutine_is_called_once_however_often_it_goes_on(procs):
    target = procs.target([SHARES[0], "-c", """if True:
        import asyncio
        async def request():
            for _ in range(4): await asyncio.sleep(0.001)
        async def main(): await asyncio.gather(*(request() for _ in range(5)))
        input("ready\\n"); asyncio.run(main()); input("done\\n")"""])
    tracer = procs.attach("calls", target, "--exact")
    target.go()
    recording = tracer.report()
    row, = (row for row in recording["calls"] if row["name"] == "request")
    assert (row["count"], row["resumptions"]) == (5, 20)
    assert "suspended" in str(recording["warnings"])
    assert re.search(r"\b5 +20 .* request", report(save(procs.folder, recording)))
