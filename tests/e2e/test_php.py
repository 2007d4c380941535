"""Stacks, opcodes and trace exits of unmodified PHP."""
import collections
import json
import re
import subprocess
from pathlib import Path

import pytest

from harness import PHP_JIT, WORKLOADS, conda, is_rare, totals, vmscope, without_own_work

SCENES = WORKLOADS / "php" / "scenes.php"
EXITS = WORKLOADS / "php" / "exits.php"
LOG_EXITS = "-dopcache.jit_debug=32768"
LINES = {mark: number for number, text in enumerate(SCENES.read_text().splitlines(), 1)
         for mark in re.findall(r"// @(\w+)", text)}


@pytest.fixture(params=["8.2", "8.5"])
def php(request):
    return "/usr/bin/php8.2" if request.param == "8.2" else conda("php-8.5", "php")


@pytest.fixture
def php85():
    return conda("php-8.5", "php")


def sample(procs, php, command, scene, *flags, seconds=1, rate=2000, options=(), env=None):
    """The report, and the shares that the scene measured itself."""
    target = procs.target([php, *options, SCENES, scene, seconds], env=env)
    tracer = procs.attach(command, target, "--rate", rate, "--max-overhead", 100, *flags)
    spent = json.loads(target.go())
    report = without_own_work(tracer.report())
    assert target.finish() == 0
    assert is_rare(report["lost"], sum(row["count"] for row in report[command]))
    return report, {name: spent[name] / sum(spent.values()) for name in spent}


def names(row):
    return tuple(frame["name"] for frame in row["stack"])


def share(rows, test):
    return sum(row["count"] for row in rows if test(row)) / sum(row["count"] for row in rows)


def test_shares_match_the_workloads_own_timing(procs, php):
    report, own = sample(procs, php, "stacks", "shares")
    assert (report["target"]["vm"], report["unit"]) == ("php", "samples")
    assert report["target"]["version"] == subprocess.check_output(
        [php, "-r", "echo PHP_VERSION;"], text=True)
    for name, expected in own.items():
        assert share(report["stacks"], lambda row: name in names(row)) == pytest.approx(
            expected, abs=0.03)


def test_frames_have_class_file_and_line(procs, php):
    rows = sample(procs, php, "stacks", "shares", seconds=0.3)[0]["stacks"]

    def commonest(name):
        stack = next(row["stack"] for row in rows if name in names(row))
        return [(frame["name"], frame["file"], frame["line"]) for frame in stack]

    assert commonest("Cart::total")[:2] == [("spin", str(SCENES), LINES["spin"]),
                                            ("Cart::total", str(SCENES), LINES["total"])]
    assert commonest("Cart::total")[-1] == ("{main}", str(SCENES), LINES["main"])
    assert commonest("md5")[:2] == [("md5", None, None), ("hashing", str(SCENES), LINES["md5"])]


def test_the_running_line_comes_from_the_register(procs, php):
    report, own = sample(procs, php, "stacks", "lines")
    for mark, expected in own.items():
        assert share(report["stacks"], lambda row: row["stack"][0]["line"] == LINES[mark]) \
            == pytest.approx(expected, abs=0.03)


def test_opcodes_by_function_match_the_workloads_own_timing(procs, php):
    report, own = sample(procs, php, "ops", "opcodes", "--by", "function")
    for function, opcode in ("comparing", "ZEND_IS_IDENTICAL"), ("hashing", "ZEND_DO_ICALL"):
        assert share(report["ops"], lambda row: (row["function"], row["name"]) == (
            function, opcode)) == pytest.approx(own[function], abs=0.03)


def test_opcodes_that_save_no_opline_are_seen(procs, php):
    counts = totals(sample(procs, php, "ops", "lines", seconds=0.5)[0]["ops"])
    loops = ["ZEND_ADD", "ZEND_BW_XOR", "ZEND_ASSIGN", "ZEND_IS_SMALLER", "ZEND_PRE_DEC"]
    assert all(name in counts for name in loops)
    assert sum(counts[name] for name in loops) > 0.85 * sum(counts.values())


@pytest.mark.parametrize("options", [[], [*PHP_JIT, "-dopcache.optimization_level=0"]],
                         ids=["interpreted", "jit"])
def test_two_chains_never_mix_at_10_khz(procs, php, options):
    rows = sample(procs, php, "stacks", "chains", rate=10000, options=options)[0]["stacks"]
    base = ("chains", "repeat", "scene_chains", "{main}")
    possible = {tuple(f"{chain}{level}" for level in range(depth, 0, -1)) + base
                for chain in "ab" for depth in (1, 2, 3)}
    seen = {names(row) for row in rows if any(re.fullmatch(r"[ab]\d", n) for n in names(row))}
    assert seen == possible


def test_generators_fibers_and_exceptions_keep_their_callers(procs, php):
    rows = sample(procs, php, "stacks", "coroutines")[0]["stacks"]
    spinning = [row for row in rows if names(row)[0] == "spin"]
    assert {names(row)[1:-2] for row in spinning} == {
        ("inner", "middle", "outer", "Generator::next", "consumer"),
        ("inner", "rival", "Generator::next", "consumer"),
        ("in_fiber", "Fiber::resume", "resumer"),
        ("thrower", "array_map", "catcher"),
    } | {names(row)[1:-2] for row in spinning if "Fiber::start" in names(row)}
    assert {(frame["name"], frame["line"]) for row in spinning for frame in row["stack"]
            if frame["name"] in ("middle", "outer")} == {
        ("middle", LINES["middle"]), ("outer", LINES["outer"])}


def test_a_stack_caught_in_a_switch_is_whole_or_marked(procs, php):
    rows = sample(procs, php, "stacks", "switches", rate=10000)[0]["stacks"]
    assert all(row["truncated"] or names(row)[-1] == "{main}" for row in rows)
    assert share(rows, lambda row: row["truncated"]) < 0.2


def test_names_in_any_encoding_come_out_right(procs, php):
    rows = sample(procs, php, "stacks", "names", seconds=0.5)[0]["stacks"]
    assert {names(row)[1] for row in rows if names(row)[0] == "spin"} == {
        r"caf\xe9", "café", "счёт", "f😀", r"s\xed\xa0\x80", "class@anonymous::run"}


def test_code_that_is_freed_keeps_its_own_name(procs, php):
    rows = sample(procs, php, "stacks", "eval")[0]["stacks"]
    assert {(names(row)[2], row["stack"][1]["file"]) for row in rows if names(row)[0] == "spin"} \
        == {(f"made_{side}", f"{SCENES}({LINES[side]}) : eval()'d code")
            for side in ("left", "right")}


@pytest.mark.parametrize("flags, depth, truncated",
                         [([], 256, True), (["--depth", 500], 406, False)])
def test_a_deep_stack_is_whole_or_marked(procs, php, flags, depth, truncated):
    row = sample(procs, php, "stacks", "deep", *flags, seconds=0.3, rate=500)[0]["stacks"][0]
    assert (len(row["stack"]), row["truncated"]) == (depth, truncated)


def test_a_librarys_thread_is_not_given_phps_stack(procs, php, tmp_path):
    """The scene times the whole process, so the main thread's part is read from the kernel."""
    library = tmp_path / "side_thread.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, WORKLOADS / "php" / "side_thread.c"],
                   check=True)
    target = procs.target([php, SCENES, "chains", 1], env={"LD_PRELOAD": str(library)})
    tracer = procs.attach("stacks", target, "--rate", 1000)
    target.go()
    report = tracer.report()
    main_ms = int(Path(f"/proc/{target.pid}/schedstat").read_text().split()[0]) / 1e6
    assert sum(row["count"] for row in report["stacks"]) == pytest.approx(main_ms, rel=0.3)


def test_compiled_code_is_a_row_of_its_own(procs, php):
    report, _ = sample(procs, php, "ops", "deep", "--by", "function", seconds=0.5, options=PHP_JIT)
    assert share(report["ops"], lambda row: (row["name"], row["function"]) == (
        "[jit code]", "spin")) > 0.8
    assert any("JIT is on" in warning for warning in report["warnings"])


def test_a_launched_script_is_sampled(procs, php):
    report, _ = procs.launch("stacks", [php, SCENES, "deep", 0.5], "--depth", 2)
    assert names(report["stacks"][0]) == ("spin", "descend")


def test_an_unknown_version_is_refused_by_name(tmp_path):
    copy = tmp_path / "php"
    copy.write_bytes(Path("/usr/bin/php8.2").read_bytes().replace(b"By: PHP/8.2.", b"By: PHP/7.9."))
    copy.chmod(0o755)
    done = vmscope("stacks", "--", copy, "-r", "echo 'ran';")
    assert (done.returncode, done.stdout) == (1, "")
    assert "php 7.9." in done.stderr


def logged_exits(log):
    """What opcache.jit_debug printed, by function and line."""
    found = re.findall(r"TRACE \d+ exit \d+ (.*)\(\) \S+:(\d+)$", log, re.M)
    return collections.Counter((name.replace("$main", "{main}"), int(line)) for name, line in found)


def exits_by_line(report):
    return totals(report["exits"], lambda row: (row["stack"][0]["name"], row["stack"][0]["line"]))


def trace_exits(procs, php, mood, options):
    """The report, vmscope's own messages, and PHP's log of the same span."""
    log = procs.folder / "jit.log"
    with log.open("wb") as stderr:
        target = procs.target([php, *options, LOG_EXITS, EXITS, mood], stderr=stderr)
    tracer = procs.attach("exits", target, "--exact")
    assert target.go() == "done"
    return tracer.report(), tracer.log, log.read_text().split("window\n")[1]


def test_exits_match_the_jits_own_log(procs, php85):
    report, _, log = trace_exits(procs, php85, "stormy", PHP_JIT)
    assert exits_by_line(report) == logged_exits(log)
    assert sum(logged_exits(log).values()) > 50
    assert (report["exact"], report["lost"]) == (True, 0)
    assert any("stop being counted" in warning for warning in report["warnings"])
    rare = next(row for row in report["exits"] if names(row) == ("branchy", "{main}"))
    # The branch is taken 20 times; after opcache.jit_hot_side_exit of them it has its own trace.
    # The optimizer has turned its `-=` into a plain subtraction.
    assert (rare["op"], rare["reason"], rare["count"]) == ("ZEND_SUB", None, 8)


def test_exits_that_php_does_not_count_are_shown_apart(procs, php85):
    report, _, log = trace_exits(procs, php85, "interrupted", PHP_JIT)
    assert exits_by_line(report) == logged_exits(log)
    assert report["cuts"]["incidental_exit"] > 0


def test_a_launched_script_has_every_exit_counted(procs, php85):
    report, done = procs.launch("exits", [php85, *PHP_JIT, LOG_EXITS, EXITS, "stormy"])
    assert exits_by_line(report) == logged_exits(done.stderr) != {}


def test_no_exits_is_not_taken_for_a_jit_that_is_off(procs, php85):
    report, messages, log = trace_exits(procs, php85, "calm", PHP_JIT)
    assert report["exits"] == [] and not logged_exits(log)
    assert report["exact"]
    assert "opcache.jit=tracing" not in messages + str(report["warnings"])


@pytest.mark.parametrize("options, words", [
    ([], "JIT is off"), ([*PHP_JIT, "-dopcache.jit=function"], "whole functions")])
def test_a_jit_that_makes_no_traces_is_told_so(procs, php85, options, words):
    done = vmscope("exits", "-p", procs.target([php85, *options, EXITS, "calm"]).pid, "-d", 0.3)
    assert words in done.stderr and "opcache.jit=tracing" in done.stderr


def test_a_short_launched_script_is_told_that_its_jit_is_off(procs, php85):
    report, _ = procs.launch("exits", [php85, "-r", "1;"])
    assert any("JIT is off" in warning for warning in report["warnings"])


def test_exits_of_a_php_without_opcache_are_refused_by_name(procs):
    done = vmscope("exits", "-p", procs.target(["/usr/bin/php8.2", "-n", EXITS, "calm"]).pid)
    assert done.returncode == 1
    assert "php 8.2." in done.stderr and "zend_extension=opcache" in done.stderr
