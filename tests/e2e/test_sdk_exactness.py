"""The SDK's counts at the edges: threads, windows, limits, and the end of the target."""
import json
import signal

import pytest

from harness import totals, vm
from toy import assert_exactly, expected

batched = pytest.mark.parametrize("command", ["ops", "calls"])


@pytest.fixture
def toy(procs):
    return procs.target([vm("toy")])


@pytest.mark.arm64
@batched
@pytest.mark.parametrize("links", ["best", "perf"])
def test_eight_threads_idle_started_and_ended(procs, toy, command, links):
    toy.go("pool 4")
    toy.go("wake 4 1000")
    tracer = procs.attach(command, toy, "--exact", env={"VMSCOPE_LINKS": links})
    toy.go("wake 2 70001")
    toy.go("threads 4 50003")
    toy.go("run 7")
    assert_exactly(tracer.report(), 2 * 70001 + 4 * 50003 + 7)


@batched
def test_a_second_attach_sees_only_its_own_window(procs, toy, command):
    for rounds in (100_001, 13, 70_000):
        tracer = procs.attach(command, toy, "--exact")
        toy.go(f"run {rounds}")
        assert_exactly(tracer.report(), rounds)
        toy.go("run 999")


@pytest.mark.parametrize("first,second", [("ops", "ops"), ("calls", "calls"), ("ops", "calls")])
def test_two_tracers_at_once(procs, toy, first, second):
    early = procs.attach(first, toy, "--exact")
    toy.go("run 70001")
    late = procs.attach(second, toy, "--exact")
    toy.go("threads 2 40003")
    assert_exactly(early.report(), 70001 + 80006)
    toy.go("run 11")
    assert_exactly(late.report(), 80006 + 11)


@pytest.mark.arm64
@batched
def test_intervals_add_up_while_threads_run(procs, toy, command):
    tracer = procs.attach(command, toy, "--exact", "-i", 0.01)
    toy.go("threads 3 1000001")
    intervals = [json.loads(line) for line in tracer.text().splitlines()]
    rows = [row for interval in intervals for row in interval[command]]
    assert totals(rows) == expected(command, 3000003)


@pytest.mark.arm64
@batched
def test_a_target_that_exits_is_counted_to_its_end(procs, toy, command):
    toy.go("pool 2")
    tracer = procs.attach(command, toy, "--exact")
    toy.go("wake 2 501")
    toy.go("run 70001")
    toy.send("end 3")
    report = tracer.report(interrupt=False)
    assert_exactly(report, 71003)
    assert report["target"]["exit_code"] == 3 and report["target"]["peak_rss_bytes"] > 0


@pytest.mark.parametrize("command,name,batch", [("ops", "ADD", 65536), ("calls", "inner", 256)])
def test_a_killed_target_loses_at_most_one_batch_and_says_so(procs, toy, command, name, batch):
    tracer = procs.attach(command, toy, "--exact")
    toy.go("run 1000001")
    toy.kill()
    report = tracer.report(interrupt=False)
    assert 1000001 - batch <= totals(report[command])[name] <= 1000001
    assert not report["exact"] and "one batch" in " ".join(report["warnings"])
    assert report["target"]["exit_code"] == 128 + signal.SIGKILL


def names_of(report):
    rows = report[report["command"]]
    return totals(rows, {"ops": "function", "calls": "name",
                         "exits": lambda row: row["stack"][0]["name"]}[report["command"]])


named = pytest.mark.parametrize("command,flags", [("ops", ["--by", "function"]), ("calls", []),
                                                  ("exits", [])])


@named
def test_odd_and_reused_names_survive_the_targets_exit(procs, command, flags):
    report, _ = procs.launch(command, [vm("toy"), "names", "churn 500 5"], *flags)
    assert names_of(report) == {"héllo→世界": 1, "bad\\xff": 1, "n" * 1000: 1,
                                **{f"made{i}": 100 for i in range(5)}}


@named
def test_a_hundred_thousand_functions(procs, command, flags):
    report, _ = procs.launch(command, [vm("toy"), "many 100000 1"], *flags)
    names = names_of(report)
    unnamed = names.pop("[unknown]", 0)
    assert unnamed == report["cuts"].get("unresolved_name", 0)
    assert set(names.values()) == {1} and len(names) + unnamed + report["lost"] == 100000
    # A burst of new stacks can outrun the loader, and the target end before its names are read.
    assert report["lost"] + unnamed == 0 or command == "exits"


@pytest.mark.parametrize("format", ["json", "counts"])
def test_more_functions_than_bpfs_cache_holds(procs, toy, format):
    """Only json has call paths, by which the cache then goes."""
    tracer = procs.attach("calls", toy, "--exact", format=format)
    toy.go("many 3000 7")
    if format == "counts":
        assert set(tracer.text().splitlines()) == {f"f{i}: 7" for i in range(3000)}
        return
    report = tracer.report()
    assert totals(report["calls"]) == {f"f{i}": 7 for i in range(3000)}
    assert totals(report["paths"], lambda row: row["stack"][0]["name"]) == totals(report["calls"])


def test_paths_past_the_limit_go_to_their_caller_and_functions_stay_exact(procs):
    report, _ = procs.launch("calls", [vm("toy"), *["deep 100 0"] * 50], "--map-size", 64)
    row, = report["calls"]
    assert (row["count"], report["cuts"]) == (5000, {"path_limit": 36 * 50})
    assert sorted(len(path["stack"]) for path in report["paths"]) == list(range(1, 65))
    assert sum(path["self_ns"] for path in report["paths"]) == pytest.approx(row["self_ns"], abs=64)
    assert row["total_ns"] == pytest.approx(row["self_ns"], abs=1)


def test_functions_past_the_limit_are_counted_and_marked(procs):
    report, _ = procs.launch("calls", [vm("toy"), "many 300 2"], "--max-functions", 100)
    assert totals(report["calls"])["[other functions]"] == report["cuts"]["function_limit"] == 400


def test_stacks_2000_deep_are_whole_or_marked(procs, toy):
    tracer = procs.attach("exits", toy, "--exact", "--depth", 2000)
    toy.go("deep 2000 7")
    row, = tracer.report()["exits"]
    assert (row["count"], len(row["stack"]), row["truncated"]) == (7, 2000, False)
    assert (row["reason"], row["op"], row["native"]) == ("overflow", "CALL", "toy_run")
    assert row["stack"][0] == {"name": "descend", "file": "toy.src", "line": 31}
    cut, _ = procs.launch("exits", [vm("toy"), "deep 2000 7"])
    row, = cut["exits"]
    assert (len(row["stack"]), row["truncated"], cut["cuts"]) == (256, True, {"depth": 7})


@pytest.mark.parametrize("depth,cut", [(2000, {}), (1500, {"depth": 500})])
def test_calls_2000_deep(procs, depth, cut):
    report, _ = procs.launch("calls", [vm("toy"), "deep 2000 0"], "--depth", depth)
    row, = report["calls"]
    assert (row["count"], report["cuts"]) == (2000, cut)
    assert row["total_ns"] == pytest.approx(row["self_ns"], abs=1)


@batched
def test_200_threads_and_thousands_of_short_ones(procs, toy, command):
    tracer = procs.attach(command, toy, "--exact")
    toy.go("threads 200 301")
    toy.go("brief 3000 11")
    toy.send("end 0")
    assert_exactly(tracer.report(interrupt=False), 200 * 301 + 3000 * 11)


def test_threads_past_the_limit_are_reported(procs):
    report, _ = procs.launch("calls", [vm("toy"), "threads 8 100"], "--max-threads", 4)
    assert totals(report["calls"])["inner"] == 400 and report["losses"]["thread_limit"] > 0
    assert not report["exact"] and "--max-threads" in " ".join(report["warnings"])


@pytest.mark.arm64
def test_fibers_on_swapcontext(procs):
    report, _ = procs.launch("calls", [vm("toy"), "fibers 1000"], "--paths")
    paths = {tuple(frame["name"] for frame in row["stack"]): row["count"]
             for row in report["paths"]}
    assert paths == {("scheduler",): 1, ("fiber", "scheduler"): 1,
                     ("step", "fiber", "scheduler"): 1000}
