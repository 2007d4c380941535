"""Samples and opcodes of each build of Ruby, and what happens when its layout is not known."""
import json
import re

import pytest

from harness import ENVIRONMENT, is_rare, totals, vmscope, without_own_work
from matrix import each
from rubies import MATRIX, SCRIPTS, ruby, with_library

TABLES = ["3.1", "3.2", "3.3", "3.4", "4.0"]


def check_places(procs, argv):
    """Each stack that the workload tells of must be among the samples, which are returned."""
    target = procs.target([*argv, "spin"])
    tracer = procs.attach("stacks", target, "--rate", 1000, "--max-overhead", 100)
    target.send()
    told = list(iter(lambda: json.loads(target.line()), None))
    report = without_own_work(tracer.report())
    seen = []
    for row in report["stacks"]:
        stack = [[frame["name"], frame["file"], frame["line"]] for frame in row["stack"]]
        while stack and stack[0][0] != "Object#here":
            del stack[0]
        seen.append(stack)
    assert len(told) >= 15
    for place in told:
        nearest = [stack for stack in seen if [frame[1:] for frame in stack[:2]] ==
                   [frame[1:] for frame in place["stack"][:2]]]
        assert place["stack"] in nearest, place["name"]
    return report


@each(MATRIX, stacks="sample")
def test_names_files_and_lines_are_rubys_own(procs, build):
    report = check_places(procs, ruby(build.make, "places.rb"))
    assert report["target"]["version"].startswith(build.version) and report["target"]["verified"]
    assert is_rare(report["lost"], sum(row["count"] for row in report["stacks"]))


def sample(procs, build, command, workload, *flags):
    target = procs.target(ruby(build.make, "stacks.rb"))
    tracer = procs.attach(command, target, "--rate", 4000, "--max-overhead", 100, *flags)
    spent = json.loads(target.go(workload))
    return tracer.report()[command], {name: time / sum(spent.values())
                                      for name, time in spent.items()}


@each(MATRIX, stacks="sample")
def test_shares_are_true(procs, build):
    rows, shares = sample(procs, build, "stacks", "shares")
    heavy, light = (sum(row["count"] for row in rows if name in str(row["stack"]))
                    for name in ("Work#heavy", "Work#light"))
    assert heavy / (heavy + light) == pytest.approx(shares["heavy"], abs=0.03)


@each(MATRIX, ops="sample")
def test_sampled_opcodes_have_their_true_shares(procs, build):
    rows, shares = sample(procs, build, "ops", "opcodes", "--by", "function")
    samples = totals(rows, lambda row: (row["function"], row["name"]))
    for method, op in (("multiply", "opt_mult"), ("search", "opt_regexpmatch2")):
        assert samples[f"Work#{method}", op] / sum(samples.values()) == pytest.approx(
            shares[method], abs=0.03)


@each(MATRIX, ops="uprobe")
def test_counted_opcodes_equal_arithmetic(procs, build):
    target = procs.target(ruby(build.make, "loop.rb"))
    tracer = procs.attach("ops", target, "--exact")
    target.go("500")
    ops = totals(tracer.report()["ops"])
    assert (ops["opt_mult"], ops["opt_mod"], ops["opt_lt"]) == (1000, 500, 501)


@each(MATRIX)
def test_a_neighbours_table_is_refused(procs, build):
    target = procs.target(ruby(build.make, "loop.rb"))
    own = TABLES.index(build.version)
    for table in {*TABLES[max(own - 1, 0):own + 2]} - {build.version}:
        done = vmscope("stacks", "-p", target.pid, "-d", 1,
                       env={**ENVIRONMENT, "VMSCOPE_LAYOUT": f"use:{table}"})
        assert done.returncode == 1 and "a newer vmscope" in done.stderr, done.stderr


def test_a_launched_ruby_is_checked_once_it_runs():
    done = vmscope("stacks", "--", *ruby("4.0", "")[:-1], "--disable-gems", "-e", "sleep 0.6",
                   env={**ENVIRONMENT, "VMSCOPE_LAYOUT": "hide:4.0"})
    assert "make no sense by the layout of Ruby 3.4" in done.stderr and not done.stdout


def test_a_release_newer_than_every_table_is_read_and_marked(procs, tmp_path):
    def rename(original, copy):
        copy.write_bytes(re.sub(rb"(?<=\0)4\.0\.([1-9]\0)", rb"4.1.\1", original.read_bytes()))

    argv = with_library("4.0", tmp_path, rename)
    report = check_places(procs, [*argv, "--disable-gems", SCRIPTS / "places.rb"])
    assert report["target"]["version"].startswith("4.1.") and not report["target"]["verified"]


def test_blocks_that_share_a_line_do_not_merge(procs):
    code = "def two = [1].each { spin(3_000_000) }.each { spin(3_000_000) }; serve { two }"
    target = procs.target([*ruby("3.1", "")[:-1], "-r", SCRIPTS / "steps.rb", "-e", code])
    tracer = procs.attach("stacks", target, "--rate", 1000, format="folded")
    target.go()
    assert len(set(re.findall(r"block in Object#two[^;]*(?=;Object#spin)", tracer.text()))) == 2
