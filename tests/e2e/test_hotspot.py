"""`exits` on java, against HotSpot's own -XX:+LogCompilation in the same run."""
import html
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from deopt_vms import LAZY, PROGRAM, compile_java, java_command, marked_line, places
from harness import totals, vmscope

LOGGED = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+LogCompilation", "-XX:LogFile=hotspot.log"]
STAGED = ["-Xbatch", "-XX:-TieredCompilation", "-XX:CompileCommand=dontinline,Deopts::load",
          "-XX:CompileCommand=exclude,Deopts::known"]
TRAP = re.compile(r"<uncommon_trap thread='\d+' reason='(\w+)'(.*?)</uncommon_trap>", re.S)
METHOD = re.compile(r"<jvms bci='-?\d+' method='(\S+) (\S+) ")


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return compile_java(tmp_path_factory.mktemp("classes"))


def method_name(name):
    """The log gives a hidden class's address after a slash, where its own name has a plus."""
    return html.unescape(name).replace("/", ".").replace("+", ".")


def logged(text):
    """Each uncommon trap, as its reason and then its chain of inlined methods."""
    return [(reason, *(method_name(f"{holder}.{name}") for holder, name in METHOD.findall(body)))
            for reason, body in TRAP.findall(text.decode(errors="replace"))]


def assert_matches(report, text):
    """The log has only the trapping frame's methods, so each stack must start with a chain."""
    chains, stacks = logged(text), Counter()
    for row in report["exits"]:
        if row["reason"] != LAZY:
            stacks[(row["reason"], *(method_name(name) for name, _ in places(row)))] += row["count"]
    for chain in sorted(chains, key=len, reverse=True):
        stack = next((stack for stack in +stacks if stack[:len(chain)] == chain), None)
        assert stack, chain
        stacks[stack] -= 1
    assert not +stacks
    return len(chains)


def trace(procs, classes, scenario, *flags):
    """The report of one scenario and the VM's end, and what HotSpot logged meanwhile."""
    log = procs.folder / "hotspot.log"
    target = procs.target(java_command(classes, *flags))
    tracer = procs.attach("exits", target, "--exact", "--depth", 1000)
    before = log.stat().st_size if log.exists() else 0
    assert target.go(scenario) == "done"
    assert target.finish() == 0
    report = tracer.report(interrupt=False)
    assert report["exact"] and report["lost"] == 0
    assert not any(row["truncated"] for row in report["exits"])
    return report, log.read_bytes()[before:] if log.exists() else b""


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
    assert stack[3] == ("jdk.internal.reflect.NativeMethodAccessorImpl.invoke0", None)
    assert stack[-3] == at("known") and stack[-1][0] == "Deopts.main"


def test_reasons_methods_and_lines_need_no_log(procs, classes):
    report, _ = trace(procs, classes, "known", *STAGED)
    version = subprocess.check_output(["java", "--version"], text=True).split()[1]
    assert (report["target"]["vm"], report["target"]["version"]) == ("java", version)
    assert_known(report)


def test_traps_and_invalidated_frames_match_hotspots_own_log(procs, classes):
    report, log = trace(procs, classes, "known", *STAGED, *LOGGED)
    assert assert_matches(report, log) >= 3
    assert totals(report["exits"], "reason")[LAZY] == log.count(b"<deoptimized ")


def test_a_launched_java_matches_its_log_from_the_start(procs, classes):
    report, _ = procs.launch("exits", [*java_command(classes, *STAGED, *LOGGED), "known"])
    assert_matches(report, (procs.folder / "hotspot.log").read_bytes())
    assert_known(report)


def test_a_real_program_matches_the_log(procs, classes):
    """javac, with a low threshold so that a small input is enough."""
    report, log = trace(procs, classes, str(PROGRAM), "-Xbatch", "-XX:-TieredCompilation",
                        "-XX:CompileThreshold=1000", *LOGGED)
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


def refusal(procs, library):
    target = procs.target(["sh", "-c", "echo ready; read line"], env={"LD_PRELOAD": str(library)})
    done = vmscope("exits", "-p", target.pid, "-d", 0.2)
    assert done.returncode == 1
    return done.stderr


def libjvm():
    return Path(shutil.which("java")).resolve().parent.parent / "lib/server/libjvm.so"


def test_an_unknown_hotspot_is_refused_by_name(procs):
    other = procs.folder / "libjvm.so"
    other.write_bytes(libjvm().read_bytes().replace(b"JRE (17.", b"JRE (21."))
    assert re.search(r"java 21\.[\d.]+\) cannot be probed", refusal(procs, other))


def test_a_stripped_hotspot_is_refused(procs):
    subprocess.run(["strip", "-o", procs.folder / "libjvm.so", libjvm()], check=True)
    assert "not stripped" in refusal(procs, procs.folder / "libjvm.so")
