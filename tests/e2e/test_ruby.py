"""Stacks and opcodes of unmodified Ruby."""
import json
import re
import shutil
from pathlib import Path

import pytest

from harness import is_rare, totals, vmscope, without_own_work
from rubies import BUILDS, JITS, ruby

every_build = pytest.mark.parametrize("build", BUILDS)
every_mode = pytest.mark.parametrize("build", BUILDS + JITS)


def sample(procs, build, workload, *flags, command="stacks", rate=2000, may_lose=0.005):
    """The report's rows, and the workload's answer."""
    target = procs.target(ruby(build, "stacks.rb"))
    tracer = procs.attach(command, target, "--rate", rate, "--max-overhead", 100, *flags)
    answer = json.loads(target.go(workload))
    report = without_own_work(tracer.report())
    assert target.finish() == 0
    assert (report["target"]["vm"], report["source"]) == ("ruby", "sample")
    assert report["target"]["version"].startswith(build[:3])
    assert is_rare(report["lost"], count(report[command]), may_lose)
    return report[command], answer


def names(row):
    return [frame["name"] for frame in row["stack"]]


def under(rows, name):
    return [row for row in rows if name in names(row)]


def count(rows):
    return sum(row["count"] for row in rows)


@every_mode
def test_shares_match_the_workloads_own_clock(procs, build):
    rows, spent = sample(procs, build, "shares", rate=4000)
    heavy, light = count(under(rows, "Work#heavy")), count(under(rows, "Work#light"))
    assert heavy / (heavy + light) == pytest.approx(spent["heavy"] / sum(spent.values()), abs=0.03)


@every_mode
def test_call_chains_never_mix_at_10_khz(procs, build):
    rows, _ = sample(procs, build, "chains", rate=10000)
    chains = [[f"Work#{side}{n}" for n in (1, 2, 3)] + ["Object#spin"]
              for side in ("left", "right")]
    seen = set()
    for row in under(rows, "Work#both"):
        inner = names(row)[:names(row).index("Work#both")][::-1]
        assert any(inner == chain[:len(inner)] for chain in chains), inner
        seen.update(inner)
    assert seen == {*chains[0], *chains[1]}


@every_mode
def test_frames_match_rubys_own_backtrace(procs, build):
    rows, backtrace = sample(procs, build, "backtrace")
    stack = under(rows, "Object#spin")[0]["stack"]
    frames = stack[[frame["name"] for frame in stack].index("Work#traced"):]
    assert {"Shop::Cart.open", "Shop::Taxed#tax", "block (2 levels) in Shop::Cart#total",
            "Hash#each_pair"} <= {frame["name"] for frame in frames}
    assert len(frames) == len(backtrace)
    for frame, (label, path, line) in zip(frames, backtrace):
        # Ruby 3.1's own labels have no class. A built-in method is given its caller's place.
        assert label == (re.sub(r"[\w:]+[#.]", "", frame["name"]) if build == "3.1"
                         else frame["name"])
        if frame["file"] and not frame["file"].startswith("<internal:"):
            assert (frame["file"], frame["line"]) == (path, line)


@every_mode
def test_threads_and_fibers_get_their_own_stacks(procs, build):
    rows, _ = sample(procs, build, "threads")
    parts = ["Work#early", "Work#late", "Work#unlocked", "Work#in_fiber", "Work#generate"]
    for part in parts:  # each runs for 0.2 s of its thread's time
        assert 0.7 * 400 < count(under(rows, part)) < 1.3 * 400, part
    assert all(len(set(names(row)) & {*parts, "Object#serve"}) <= 1 for row in rows)
    assert names(under(rows, "Work#unlocked")[0])[0] == "Zlib::Deflate.deflate"


@pytest.mark.parametrize("build", ["3.4", "4.0"])
def test_threads_that_share_a_native_thread_get_their_own_stacks(procs, build):
    target = procs.target(ruby(build, "stacks.rb"), env={"RUBY_MN_THREADS": "1"})
    tracer = procs.attach("stacks", target, "--rate", 2000)
    target.go("threads")
    rows = tracer.report()["stacks"]
    assert under(rows, "Work#early") and under(rows, "Work#late")
    assert not under(under(rows, "Work#early"), "Work#late")


@every_build
def test_names_in_any_script_come_out_right(procs, build):
    rows, _ = sample(procs, build, "names")
    frames = [frame for row in rows for frame in row["stack"]]
    assert {"Work#café", "Work#привет", "Work#🔥", "block in Work#🔥",
            "Work::Корзина.сумма"} <= {frame["name"] for frame in frames}
    assert r"half\xed\xa0\x80.rb" in {frame["file"] for frame in frames}


@every_mode
def test_freed_eval_code_keeps_its_own_name(procs, build):
    rows, made = sample(procs, build, "evals")
    places = {(frame["name"], frame["file"]) for row in rows for frame in row["stack"]
              if frame["name"].startswith("Work#made")}
    assert places <= {(f"Work#made{n}", f"made{n}.rb") for n in range(made)}
    assert len(places) >= 0.95 * made  # a virtual CPU can miss the ticks of a few


@every_mode
def test_shared_code_is_named_for_its_class_as_the_heap_is_compacted(procs, build):
    """A name that is being moved cannot be read, and a quarter of this run is compaction."""
    rows, _ = sample(procs, build, "twins", rate=1000, may_lose=0.15)
    assert count(under(rows, "Castor#shine")) == pytest.approx(200, rel=0.3)
    assert count(under(rows, "Pollux#shine")) == pytest.approx(200, rel=0.3)


@every_build
def test_a_deep_stack_is_cut_and_says_so(procs, build):
    row = sample(procs, build, "deep")[0][0]
    assert row["truncated"] and len(row["stack"]) == 256
    row = sample(procs, build, "deep", "--depth", 1000, rate=500)[0][0]
    assert not row["truncated"] and names(row).count("Work#descend") == 601


@every_build
def test_sampled_opcodes_match_the_workloads_own_clock(procs, build):
    rows, spent = sample(procs, build, "opcodes", "--by", "function", command="ops", rate=4000)
    samples = totals(rows, lambda row: (row["function"], row["name"]))
    for method, op in (("multiply", "opt_mult"), ("search", "opt_regexpmatch2")):
        assert samples[f"Work#{method}", op] / count(rows) == pytest.approx(
            spent[method] / sum(spent.values()), abs=0.03)


@every_build
def test_a_loop_is_sampled_as_its_own_opcodes(procs, build):
    rows, _ = sample(procs, build, "looping", command="ops")
    loop = {"getlocal_WC_0", "setlocal_WC_0", "putobject_INT2FIX_1_", "opt_plus", "opt_lt",
            "branchif"}
    assert count(row for row in rows if row["name"] in loop) > 0.97 * count(rows), rows


@pytest.mark.parametrize("build", JITS)
def test_compiled_code_is_not_passed_off_as_opcodes(procs, build):
    rows, _ = sample(procs, build, "compiled", command="ops")
    assert totals(rows)["(compiled)"] > 0.8 * count(rows)


@every_build
def test_exact_opcodes_match_arithmetic(procs, build):
    target = procs.target(ruby(build, "loop.rb"))
    tracer = procs.attach("ops", target, "--exact")
    target.go("3000")
    report = tracer.report()
    ops = totals(report["ops"])
    assert report["exact"] and report["unit"] == "executions"
    assert [ops[name] for name in ("opt_mult", "opt_mod", "opt_plus", "opt_lt")] == [
        6000, 3000, 3000, 3001]


@every_build
def test_pairs_match_arithmetic(procs, build):
    target = procs.target(ruby(build, "loop.rb"))
    tracer = procs.attach("ops", target, "--exact", "--pairs")
    target.go("1000")
    pairs = totals(tracer.report()["ops"], lambda row: (row["name"], row["next"]))
    assert (pairs["opt_mult", "putobject"], pairs["opt_lt", "branchif"]) == (2000, 1001)


@every_build
def test_exact_opcodes_by_function_are_refused(procs, build):
    target = procs.target(ruby(build, "loop.rb"))
    done = vmscope("ops", "-p", target.pid, "-d", 1, "--exact", "--by", "function")
    assert done.returncode == 1 and "--by function" in done.stderr


@every_build
def test_a_launched_ruby_is_sampled(procs, build):
    code = "def work = (i = 0; i += 1 while i < 10_000_000); work"
    report, _ = procs.launch("stacks", [ruby(build, "")[0], "-e", code], "--rate", 1000)
    assert {"name": "Object#work", "file": "-e", "line": 1} in [
        row["stack"][0] for row in report["stacks"]]


def test_an_unknown_version_is_refused_by_name(procs, tmp_path):
    library = Path(shutil.copy("/usr/lib/x86_64-linux-gnu/libruby-3.1.so.3.1", tmp_path))
    library.write_bytes(re.sub(rb"(?<=\0)3\.1\.([1-9]\0)", rb"2.9.\1", library.read_bytes()))
    target = procs.target(ruby("3.1", "loop.rb", "--disable-gems"),
                          env={"LD_LIBRARY_PATH": str(tmp_path)})
    for command in (["stacks"], ["ops"], ["ops", "--exact"], ["exits"]):
        done = vmscope(*command, "-p", target.pid, "-d", 1)
        assert done.returncode == 1 and "ruby 2.9." in done.stderr
