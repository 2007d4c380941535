"""Each build of PHP against its own backtraces, log, counts and timing."""
import json
import re
import subprocess

import pytest

from e2e.test_php import EXITS, LINES, SCENES, exits_by_line, logged_exits, names, sample, share
from harness import PATIENCE, PHP_JIT, conda, totals, vmscope, without_own_work
from matrix import Build, each
from phps import BUILDS, LOG_EXITS, SCRIPTS, SERVERS, embedded
from traces import fib_depths, parse

BUSY = SCRIPTS / "busy.php"
DENSE = ["--rate", 2000, "--max-overhead", 100]


def own_stacks(lines):
    return {tuple(map(tuple, json.loads(line)["stack"])) for line in lines if line[0] == "{"}


def sampled_stacks(report):
    return {tuple((frame["name"], frame["file"], frame["line"]) for frame in row["stack"])
            for row in report["stacks"] if names(row)[0] == "hash_pbkdf2"}


def lines_until_done(target):
    target.send()
    return list(iter(lambda: target.line() or "done", "done"))


def check_frames(procs, argv, **options):
    target = procs.target([*argv, BUSY])
    tracer = procs.attach("stacks", target, *DENSE, **options)
    own = own_stacks(lines_until_done(target))
    report = without_own_work(tracer.report())
    assert sampled_stacks(report) == own and len(own) == 16
    return report


@each(BUILDS, stacks="sample")
def test_frames_are_those_of_phps_own_backtrace(procs, build):
    target = check_frames(procs, build.make(procs.folder))["target"]
    assert target["version"].startswith(build.version) and target["verified"]


@each(BUILDS, stacks="sample", ops="sample")
def test_a_builtin_has_its_share_with_a_frame_or_without(procs, build):
    target = procs.target([*build.make(procs.folder), SCENES, "frameless", 0.6])
    tracers = [procs.attach("stacks", target, *DENSE),
               procs.attach("ops", target, *DENSE, "--by", "function")]
    spent = json.loads(target.go())
    stacks, ops = (tracer.report() for tracer in tracers)
    frameless = "ZEND_FRAMELESS_ICALL_2" if build.version >= "8.4" else "ZEND_DO_ICALL"
    for builtin, caller, opcode in [("in_array", "has", frameless),
                                    ("array_search", "where", "ZEND_DO_ICALL")]:
        own = pytest.approx(spent[builtin] / sum(spent.values()), abs=0.03)
        assert share(stacks["stacks"], lambda row: names(row)[:2] == (builtin, caller)) == own
        assert share(ops["ops"], lambda row: (row["function"], row["name"]) == (
            caller, opcode)) == own
    assert {row["stack"][1]["line"] for row in stacks["stacks"]
            if names(row)[0] == "in_array"} == {LINES["in_array"]}


def test_a_builtin_that_compiled_code_calls_without_a_frame_is_seen(procs):
    report, own = sample(procs, conda("php-8.5", "php"), "stacks", "frameless", seconds=0.6,
                         options=PHP_JIT)
    assert share(report["stacks"], lambda row: names(row)[:2] == ("in_array", "has")) \
        == pytest.approx(own["in_array"], abs=0.03)


@each(BUILDS, exits="uprobe")
def test_exits_are_those_of_the_jits_own_log(procs, build):
    log = procs.folder / "jit.log"
    with log.open("wb") as stderr:
        target = procs.target([*build.make(procs.folder), *PHP_JIT, LOG_EXITS, EXITS, "stormy"],
                              stderr=stderr)
    tracer = procs.attach("exits", target, "--exact")
    assert target.go() == "done"
    report, logged = tracer.report(), logged_exits(log.read_text().split("window\n")[1])
    assert exits_by_line(report) == logged and sum(logged.values()) > 50
    assert (report["exact"], report["lost"]) == (True, 0)


def test_a_launched_php_has_opcache_probed_before_it_is_loaded(procs):
    report, done = procs.launch("exits", ["/usr/bin/php8.2", *PHP_JIT, LOG_EXITS, EXITS, "stormy"])
    assert exits_by_line(report) == logged_exits(done.stderr) != {}
    assert report["exact"]


def check_calls(procs, argv, env=None):
    target = procs.target([*argv, SCRIPTS / "calls.php"], env=env)
    tracer = procs.attach("calls", target, "--exact", "--source", "uprobe")
    own = json.loads(target.go())
    report = tracer.report()
    # A generator is called once, and resumed for each of its 4 values and for its end.
    assert totals(report["calls"]) == {**own["counts"], "numbers": 7,
                                       "count_call": sum(own["counts"].values())}
    assert (report["exact"], report["lost"]) == (True, 0)
    rows = {row["name"]: row for row in report["calls"]}
    assert rows["numbers"]["resumptions"] == 7 * 5
    # Neither a suspended fiber nor a frame that an exception has left is open during the pauses.
    assert rows["driver"]["total_ns"] >= rows["pause"]["total_ns"] >= own["paused_ns"]
    assert sum(rows[name]["total_ns"] for name in ("in_fiber", "catcher", "pause")) \
        <= own["work_ns"]
    assert rows["in_fiber"]["total_ns"] >= 5 * 4e6


@each(BUILDS, calls="uprobe")
def test_calls_equal_the_scripts_own_counts(procs, build):
    check_calls(procs, build.make(procs.folder))


def test_info_says_why_a_build_has_no_calls(tmp_path):
    with open(conda("php-8.1", "php"), "rb") as php:
        (tmp_path / "php").write_bytes(php.read().replace(b"zend_vm_kind\0", b"zend_vm_kinX\0"))
    assert "global registers" in vmscope("info", tmp_path / "php").stdout


def test_calls_need_no_variable_where_phps_own_probes_would_be_silent(procs):
    target = procs.target([*BUILDS[2].make(procs.folder), SCRIPTS / "calls.php"])
    tracer = procs.attach("calls", target, "--exact")
    own = json.loads(target.go())
    assert totals(tracer.report()["calls"])["fib"] == own["counts"]["fib"]


def test_calls_count_once_where_the_executor_is_hooked(procs):
    check_calls(procs, ["/usr/bin/php8.2", "-n"], env={"USE_ZEND_DTRACE": "1"})


def test_calls_of_compiled_code_are_said_to_be_missing(procs):
    target = procs.target([conda("php-8.5", "php"), *PHP_JIT, SCRIPTS / "calls.php"])
    tracer = procs.attach("calls", target, "--exact")
    target.go()
    report = tracer.report()
    assert not report["exact"] and "opcache.jit=disable" in str(report["warnings"])


@each(BUILDS, trace="uprobe")
def test_a_trace_nests_as_the_calls_do(procs, build):
    target = procs.target([*build.make(procs.folder), SCRIPTS / "calls.php"])
    tracer = procs.attach("trace", target, "--exact", "--source", "uprobe")
    target.go()
    steps = [event for event in parse(tracer.text())[0] if event.get("name") == "fib"]
    assert [(step["event"], step["depth"]) for step in steps] == fib_depths(10, steps[0]["depth"])


@pytest.mark.parametrize("script", ["busy.php", "calls.php"])
def test_phps_own_probes_change_nothing_that_it_does(procs, script):
    def output(traced):
        target = procs.target(["/usr/bin/php8.2", "-n", SCRIPTS / script],
                              env={"USE_ZEND_DTRACE": "1"}, stderr=subprocess.STDOUT)
        tracer = traced and procs.attach("calls", target, "--exact", "--source", "usdt")
        said = target.communicate(b"go\n", PATIENCE)[0]
        assert target.returncode == 0 and (not traced or len(tracer.report(False)["calls"]) > 15)
        return re.sub(rb'_ns":\d+', b"", said)

    assert output(traced=True) == output(traced=False)


@each(SERVERS, stacks="sample", ops="sample")
def test_a_servers_worker_has_phps_own_frames(procs, build):
    with build.make(procs) as server:
        stacks, ops = (procs.attach(command, server.master, "--children", *DENSE)
                       for command in ("stacks", "ops"))
        own = own_stacks(server.get("busy.php").splitlines())
        assert sampled_stacks(stacks.report()) == own and len(own) == 16
        assert ops.report()["ops"][0]["name"] == "ZEND_DO_FCALL"


@each(SERVERS, exits="uprobe")
def test_a_servers_exits_are_those_of_its_log(procs, build):
    with build.make(procs, jit=True) as server:
        tracer = procs.attach("exits", server.master, "--children", "--exact")
        server.get("busy.php", "exits")
        report = tracer.report()
    assert exits_by_line(report) == logged_exits(server.logged.replace('"\n', "\n")) != {}


@each([Build("PHP", "8.4", "thread-safe, embedded")], stacks="sample")
def test_each_thread_has_its_own_stack(procs, build):
    target = procs.target(embedded(procs.folder, BUSY))
    tracer = procs.attach("stacks", target, *DENSE)
    own = own_stacks(lines_until_done(target) + list(iter(target.line, "done")))
    assert sampled_stacks(tracer.report()) == own and len(own) == 2 * 16


@pytest.mark.parametrize("build, layout", [
    *((build, f"hide:{build.version}") for build in BUILDS[1:] if build.quick),
    (BUILDS[0], "use:8.2"), (BUILDS[1], "use:8.4"), (BUILDS[2], "use:8.5")], ids=str)
def test_a_neighbours_table_is_corrected_from_the_code_and_marked(procs, build, layout):
    report = check_frames(procs, build.make(procs.folder), env={"VMSCOPE_LAYOUT": layout})
    assert report["target"]["verified"] is False
