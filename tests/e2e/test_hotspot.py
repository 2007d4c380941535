"""`exits` on java, against HotSpot's own -XX:+LogCompilation in the same run."""
import html
import re
import shutil
import subprocess
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from deopt_vms import (DIVING, JAVAS, LAZY, PROGRAM, compile_java, frames, java_command,
                       java_frames, marked_line, places, steady)
from harness import WORKLOADS, totals, vmscope
from matrix import each

LOGGED = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+LogCompilation", "-XX:LogFile=hotspot.log"]
STAGED = ["-Xbatch", "-XX:-TieredCompilation", "-XX:CompileCommand=dontinline,Deopts::load",
          "-XX:CompileCommand=exclude,Deopts::known"]
TRAP = re.compile(r"<uncommon_trap thread='\d+' reason='(\w+)'(.*?)</uncommon_trap>", re.S)
METHOD = re.compile(r"<jvms bci='-?\d+' method='(\S+) (\S+) ")


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return compile_java(tmp_path_factory.mktemp("classes"))


def method_name(name):
    """The log has a class's packages apart by slashes, in some releases."""
    return steady(html.unescape(name)).replace("/", ".")


def logged(text):
    """Each uncommon trap, as its reason and then its chain of inlined methods."""
    return [(reason, *(method_name(f"{holder}.{name}") for holder, name in METHOD.findall(body)))
            for reason, body in TRAP.findall(text.decode(errors="replace"))]


def assert_matches(report, text):
    """The log has only the trapping frame's methods, so each stack must start with a chain."""
    chains, stacks = logged(text), Counter()
    for row in report["exits"]:
        if row["reason"] != LAZY:
            stacks[(row["reason"], *(name for name, _ in places(row)))] += row["count"]
    for chain in sorted(chains, key=len, reverse=True):
        stack = next((stack for stack in +stacks if stack[:len(chain)] == chain), None)
        assert stack, chain
        stacks[stack] -= 1
    assert not +stacks
    return len(chains)


def trace(procs, classes, scenario, *flags, build=None):
    """The report of one scenario and the VM's end, and what HotSpot logged meanwhile."""
    log = procs.folder / "hotspot.log"
    start = time.monotonic()
    target = procs.target(java_command(classes, *flags, build=build))
    ready = time.monotonic() - start
    tracer = procs.attach("exits", target, "--exact", "--depth", 1000)
    holds_back = build and build.version == "11"  # its log of the start is still in a buffer
    time.sleep(ready if holds_back else 0)
    before = log.stat().st_size if log.exists() else 0
    assert target.go(scenario) == "done"
    assert target.finish() == 0
    report = tracer.report(interrupt=False)
    assert report["exact"] and report["lost"] == 0
    assert not any(row["truncated"] for row in report["exits"])
    text = log.read_bytes()[before:] if log.exists() else b""
    if holds_back:
        text = re.sub(rb"<uncommon_trap thread[^>]* stamp='([\d.]+)'>",
                      lambda found: b"" if float(found[1]) < ready else found[0], text)
    return report, text


def at(name):
    return f"Deopts.{name}", marked_line(PROGRAM, name)


def assert_known(report):
    rows = {row["stack"][0]["name"]: row for row in report["exits"]}
    for name, reason, opcode in [("sign", "unstable_if", "ifge"), ("waiting", LAZY, "invokestatic"),
                                 ("length", "null_check", "arraylength")]:
        row = rows[f"Deopts.{name}"]
        assert (row["reason"], row["op"], row["count"]) == (reason, opcode, 1)
        assert places(row)[0] == at(name) and row["stack"][0]["file"] == "Deopts.java"
    stack = places(rows["Deopts.sign"])
    assert stack[:3] == [at("sign"), at("signed"), at("surprise")]
    if report["target"]["version"].startswith(("11.", "17.")):  # later ones use method handles
        assert stack[3] == ("jdk.internal.reflect.NativeMethodAccessorImpl.invoke0", None)
    assert stack[-3] == at("known") and stack[-1][0] == "Deopts.main"


def test_reasons_methods_and_lines_need_no_log(procs, classes):
    report, _ = trace(procs, classes, "known", *STAGED)
    version = subprocess.check_output(["java", "--version"], text=True).split()[1]
    assert (report["target"]["vm"], report["target"]["version"]) == ("java", version)
    assert_known(report)


@each(JAVAS, exits="uprobe")
def test_traps_and_invalidated_frames_match_hotspots_own_log(procs, classes, build):
    report, log = trace(procs, classes, "known", *STAGED, *LOGGED, build=build)
    assert report["target"]["verified"] and report["target"]["version"].startswith(build.version)
    assert_known(report)
    assert assert_matches(report, log) >= 3
    assert totals(report["exits"], "reason")[LAZY] == log.count(b"<deoptimized ")


def dive(procs, classes, *flags, build=None):
    """The row of a trap 300 calls deep, and the VM's own backtrace there."""
    target = procs.target(java_command(classes, *DIVING, build=build))
    assert target.go("warm") == "done"
    tracer = procs.attach("exits", target, "--exact", *flags)
    said = java_frames(target.go("deep"))
    assert target.line() == "done"
    report = tracer.report()
    row = next(row for row in report["exits"] if row["stack"][0]["name"] == said[0][0])
    return report, row, said


@each(JAVAS, exits="uprobe")
def test_a_deep_stack_is_the_vms_own_backtrace(procs, classes, build):
    _, row, said = dive(procs, classes, "--depth", 1000, build=build)
    assert frames(row) == said and len(said) > 300 and not row["truncated"]
    assert "Deopts$$Lambda.applyAsInt" in [name for name, _ in places(row)]
    assert [frame["variant"] for frame in row["stack"][:2]] == [
        "(int)", "(long, java.lang.String[])"]


def test_a_stack_that_is_too_deep_is_cut_and_has_not_failed(procs, classes):
    report, row, said = dive(procs, classes, "--depth", 20)
    assert frames(row) == said[:20] and row["truncated"]
    assert list(report["cuts"]) == ["depth"]


@each([build for build in JAVAS if not build.kind], exits="uprobe")
def test_the_layout_of_a_launched_java_comes_from_its_file(procs, classes, build):
    test_a_launched_java_matches_its_log_from_the_start(procs, classes, build)


def test_a_launched_java_matches_its_log_from_the_start(procs, classes, build=None):
    argv = java_command(classes, *STAGED, *LOGGED, build=build)
    report, _ = procs.launch("exits", [*argv, "known"])
    assert_matches(report, (procs.folder / "hotspot.log").read_bytes())
    assert_known(report)


@each([replace(build, quick=build.kind == "Debian 12") for build in JAVAS], exits="uprobe")
def test_a_real_program_matches_the_log(procs, classes, build):
    """javac, with a low threshold so that a small input is enough."""
    report, log = trace(procs, classes, str(PROGRAM), "-Xbatch", "-XX:-TieredCompilation",
                        "-XX:CompileThreshold=1000", *LOGGED, build=build)
    assert assert_matches(report, log) >= 20
    for row in report["exits"]:
        assert row["op"] and row["stack"][-1]["name"] == "Deopts.main"
        assert not any("?" in name for name, _ in places(row))


@pytest.mark.parametrize("collector", ["G1", "Z"])
def test_threads_and_unloaded_classes_keep_their_names(procs, classes, collector):
    report, log = trace(procs, classes, "threads", "-Xbatch", f"-XX:+Use{collector}GC",
                        "-XX:CompileCommand=dontinline,Deopts$Plugin::applyAsInt", *LOGGED)
    assert_matches(report, log)
    plugin = ("Deopts$Plugin.applyAsInt", marked_line(PROGRAM, "plugin"))
    rows = [row for row in report["exits"] if places(row)[0] == plugin]
    assert totals(rows, lambda row: row["stack"][-1]["name"]) == {
        "Deopts.main": 5, "java.lang.Thread.run": 5}


def test_the_code_that_was_left_is_named_from_the_perf_map(procs, classes):
    target = procs.target(java_command(classes, *STAGED))
    tracer = procs.attach("exits", target, "--exact")
    assert target.go("known") == "done"
    try:
        subprocess.run(["jcmd", str(target.pid), "Compiler.perfmap"], check=True)
        rows = {row["stack"][0]["name"]: row for row in tracer.report()["exits"]}
    finally:
        Path(f"/tmp/perf-{target.pid}.map").unlink(missing_ok=True)
    assert "Deopts.length" in rows["Deopts.length"]["native"]


def test_steady_code_has_no_exits(procs, classes):
    target = procs.target(java_command(classes, "-Xbatch",
                                       "-XX:CompileCommand=compileonly,Deopts::spin"))
    assert target.go("steady") == "done"
    tracer = procs.attach("exits", target)
    assert target.go("steady") == "done"
    report = tracer.report()
    assert report["exact"] and report["exits"] == []


@pytest.mark.parametrize("options, told", [("-Xint", "compilers are off"),
                                           ("-XX:TieredStopAtLevel=0", "compilers are off"),
                                           ("-XX:TieredStopAtLevel=1", "C2 is off")])
def test_a_java_whose_jit_is_off_is_told_so(procs, classes, options, told):
    target = procs.target(java_command(classes), env={"JAVA_TOOL_OPTIONS": options})
    done = vmscope("exits", "-p", target.pid, "-d", 0.2)
    assert told in done.stdout


def altered(procs, old, new):
    """Runs `exits` on a process that has loaded a libjvm in which some text is another."""
    real = Path(shutil.which("java")).resolve().parent.parent / "lib/server/libjvm.so"
    library = procs.folder / "libjvm.so"
    library.write_bytes(real.read_bytes().replace(old, new))
    target = procs.target(["sh", "-c", "echo ready; read line"], env={"LD_PRELOAD": str(library)})
    return vmscope("exits", "-p", target.pid, "-d", 0.2)


def test_an_unknown_hotspot_is_tried_and_marked(procs):
    done = altered(procs, b"JRE (17.", b"JRE (19.")
    assert done.returncode == 0 and "unverified build" in done.stdout


def test_a_hotspot_that_lacks_a_field_is_refused_by_name(procs):
    done = altered(procs, b"_orig_pc_offset\0", b"_some_pc_offset\0")
    assert done.returncode == 1
    assert re.search(r"java 17\.[\d.]+\) cannot be read: .*nmethod._orig_pc_offset", done.stderr)


@each(JAVAS, stacks="sample")
def test_samples_need_no_flag_and_have_the_methods_lines(procs, build):
    source = WORKLOADS / "JitHot.java"
    subprocess.run(["javac", "--release", "11", "-d", procs.folder, source], check=True)
    # Under the collector that Java picks on one CPU, a counted loop has no safepoint, so no line.
    target = procs.target([*build.make(), "-Xbatch", "-XX:+UseG1GC", "-cp", procs.folder, "JitHot"])
    tracer = procs.attach("stacks", target, "--rate", 997)
    assert target.go() == "done"
    report = tracer.report()
    callers = [("JitHot.outer", marked_line(source, "outer")),
               ("JitHot.main", marked_line(source, "main"))]
    loop = marked_line(source, "loop")
    right = totals(report["stacks"], lambda row: places(row) in (
        [("JitHot.hot", line), *callers] for line in (loop, loop + 1)))
    assert right[True] >= 0.9 * 0.6 * report["rate"] and right.get(False, 0) <= 0.03 * right[True]
