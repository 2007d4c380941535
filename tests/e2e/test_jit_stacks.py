"""Names on the native and JIT code of live targets."""
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from harness import WORKLOADS, conda, totals, vm, vmscope
from jitfiles import Dump

HOT_JS = WORKLOADS / "jit_hot.js"
TOY = vm("jit-toy")
NOT_INLINED = "--no-turbo-inlining"
NOBODY = 65534


@pytest.fixture
def tmp_map():
    """Gives the path of a process's perf map, and removes that file afterwards."""
    paths = []

    def path_of(process):
        paths.append(Path(f"/tmp/perf-{process.pid}.map"))
        return paths[-1]
    yield path_of
    for path in paths:
        path.unlink(missing_ok=True)


def sample(procs, target, *flags, pid=None):
    tracer = procs.attach("stacks", pid or target, "--rate", 997, *flags)
    assert target.go() == "done"
    return tracer.report()


def share(report, name, depth=0):
    """Of all samples, those whose frame at that depth has `name` in its name."""
    counts = totals(report["stacks"], lambda row: any(
        name in frame["name"] for frame in row["stack"][depth:depth + 1]))
    assert sum(counts.values()) > 50
    return counts.get(True, 0) / sum(counts.values())


def start_toy(procs, *argv):
    target = procs.target([TOY, *argv])
    return target, int(target.line(), 16)


@pytest.mark.parametrize("flag", ["--perf-prof", "--perf-basic-prof"])
@pytest.mark.parametrize("node", [lambda: ["node"],
                                  lambda: [conda("nodejs-26", "node"), "--no-maglev-inlining"]],
                         ids=["debian", "26"])
def test_a_hot_javascript_function_has_its_name(procs, tmp_map, node, flag):
    target = procs.target([*node(), flag, NOT_INLINED, HOT_JS])
    tmp_map(target)
    report = sample(procs, target)
    assert report["target"]["vm"] == "node" and report["warnings"] == []
    assert share(report, f"hot {HOT_JS}") >= 0.95
    assert share(report, f"outer {HOT_JS}", depth=1) >= 0.9
    stack = report["stacks"][0]["stack"]
    assert any(frame["name"].startswith("v8::internal::") for frame in stack)
    if flag == "--perf-prof":
        assert (stack[0]["file"], stack[0]["line"]) in [(str(HOT_JS), line) for line in (4, 5, 6)]


def test_a_launched_nodes_names_survive_its_exit(procs):
    argv = ["node", "--perf-prof", NOT_INLINED, HOT_JS, "alone"]
    report, _ = procs.launch("stacks", argv, "--rate", 997)
    assert share(report, f"hot {HOT_JS}") > 0.5  # the rest is node starting


def test_node_without_a_file_is_told_the_flag(procs):
    report = sample(procs, procs.target(["node", HOT_JS]))
    assert any("--perf-prof" in warning for warning in report["warnings"])


def test_java_is_named_after_jcmd(procs, tmp_map):
    subprocess.run(["javac", "-d", procs.folder, WORKLOADS / "JitHot.java"], check=True)
    target = procs.target(["java", "-XX:+PreserveFramePointer", "-XX:-Inline", "-Xbatch", "JitHot"])
    tmp_map(target)
    assert any("Compiler.perfmap" in warning for warning in sample(procs, target)["warnings"])
    subprocess.run(["jcmd", str(target.pid), "Compiler.perfmap"], check=True, capture_output=True)
    report = sample(procs, target)
    assert report["target"]["vm"] == "java"
    assert share(report, "int JitHot.hot(int)") >= 0.9
    assert any("JavaCalls::call" in frame["name"] for frame in report["stacks"][0]["stack"])


RUBY = """def fib(n) = n < 2 ? n : fib(n - 1) + fib(n - 2)
$stdout.sync = true
fib(20); puts "ready"
while gets
  fib(25) until Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) > 0.6
  puts "done"
end"""


@pytest.mark.parametrize("flags, name", [(["--yjit-perf"], "[JIT] fib"), ([], "fib")])
def test_native_shows_yjits_code_where_it_has_a_name(procs, tmp_map, flags, name):
    target = procs.target([conda("ruby-4.0", "ruby"), "--disable-gems", "--yjit", *flags,
                           "-e", RUBY], ready=False)
    tmp_map(target)
    assert target.line() == "ready" or target.line() == "ready"  # YJIT first names its map
    report = sample(procs, target, "--native")
    assert share(report, name) >= 0.9 and share(report, "fib", depth=1) >= 0.9
    assert report["stacks"][0]["stack"][0].get("native", False) == bool(flags)


def test_exits_name_the_compiled_code(procs, tmp_map):
    target = procs.target([vm("luajit"), WORKLOADS / "jit_exits.lua"])
    tmp_map(target).write_text(target.line() + "\n")
    tracer = procs.attach("exits", target)
    assert target.go() == "done"
    assert totals(tracer.report()["exits"], "native") == {"TRACE_1::loop": 5}


def test_a_program_with_no_file_is_not_taken_for_a_vm(procs, tmp_map):
    target, code = start_toy(procs)
    stale = tmp_map(target)
    stale.write_text(f"{code:x} 10 of_an_earlier_process\n")
    os.utime(stale, (0, time.time() - 3600))
    done = vmscope("stacks", "-p", target.pid, "-d", 0.1)
    assert done.returncode == 1 and "no VM that vmscope knows" in done.stderr


def test_a_growing_map_renames_reused_code(procs, tmp_map):
    target, code = start_toy(procs)
    path = tmp_map(target)
    path.write_text(f"{code:x} 10 first")
    report = sample(procs, target)
    assert share(report, "first") >= 0.95 and share(report, "run_compiled", depth=1) >= 0.95
    tracer = procs.attach("stacks", target, "--rate", 997)
    with path.open("a") as file:
        file.write(f"\n{code:x} 10 _ZN3toy6secondEv\n")
    assert target.go() == "done"
    assert share(tracer.report(), "toy::second()") >= 0.95


def test_a_function_has_one_name_in_every_run_and_tier(procs, tmp_map):
    functions = {
        "hot /a.js:1:9": ["JS:~hot /a.js:1:9", "JS:o*'hot /a.js:1:9", "LazyCompile:^hot /a.js:1:9"],
        "open /a.js:5:9": ["JS:open /a.js:5:9"],
        "(anonymous) /a.js:1:1": ["Script:~ /a.js:1:1"],
        "void A$$Lambda.run()": ["void A$$Lambda$14/0x00007f3c48001200.run()",
                                 "void A$$Lambda/0x000000080004a000.run()"],
        "TRACE$fib$2": ["TRACE-5$fib$2"],
        "TRACE::a.lua:2": ["TRACE_17::a.lua:2"],
    }
    target, code = start_toy(procs)
    path = tmp_map(target)
    for function, names in functions.items():
        for name in names:
            path.write_text(f"{code:x} 10 {name}\n")
            rows = sample(procs, target)["stacks"]
            assert rows[0]["stack"][0]["name"] == function


@pytest.mark.parametrize("flags", [0, 1], ids=["monotonic", "tsc"])
def test_the_given_file_overrides_and_is_read_by_time(procs, tmp_map, flags):
    target, code = start_toy(procs)
    tmp_map(target).write_text(f"{code:x} 10 overridden\n")
    dump, path = Dump(flags=flags), procs.folder / "given"
    now = int(target.go("ticks")) if flags else time.monotonic_ns()
    path.write_bytes(dump.header + dump.load(now - 10**9, code, 16, "past") +
                     dump.load(now, code, 16, "present") +
                     dump.load(now + 10**13, code, 16, "future"))
    assert share(sample(procs, target, "--jitdump", path), "present") >= 0.95
    path.write_text("neither format\n")
    done = vmscope("stacks", "-p", target.pid, "-d", 0.1, "--jitdump", path)
    assert done.returncode == 1 and "wrong magic number" in done.stderr


def test_records_that_the_vm_has_not_flushed_are_read_from_its_memory(procs):
    target, code = start_toy(procs, "jit-7.dump")
    dump = Dump()
    contents = dump.header + dump.load(1, code, 16, "buffered")
    assert target.go("write " + contents.hex()) == "written"
    assert share(sample(procs, target), "buffered") >= 0.95
    assert (procs.folder / "jit-7.dump").stat().st_size == 0


def test_files_are_found_in_other_namespaces(procs):
    script = 'mount -t tmpfs none /tmp && exec /proc/self/fd/$0'
    with open(TOY, "rb") as toy:
        target = procs.target(["unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c",
                               script, toy.fileno()], pass_fds=[toy.fileno()])
    pid = int(Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text())
    Path(f"/proc/{pid}/root/tmp/perf-1.map").write_text(f"{target.line()} 10 contained\n")
    assert share(sample(procs, target, pid=pid), "contained") >= 0.95


def as_link(path, real):
    path.symlink_to(real)


def as_pipe(path, real):
    os.mkfifo(path)


def as_foreign(path, real):
    shutil.copy(real, path)
    os.chown(path, NOBODY, NOBODY)


@pytest.mark.parametrize("kind", ["map", "dump"])
@pytest.mark.parametrize("plant, words", [
    (as_link, "not a regular file"), (as_pipe, "not a regular file"), (as_foreign, "another user")])
def test_a_planted_file_is_refused_with_a_warning(procs, tmp_map, kind, plant, words):
    target, code = start_toy(procs)
    real = procs.folder / "real"
    real.write_text(f"{code:x} 10 secret\n")
    path = tmp_map(target) if kind == "map" else procs.folder / f"jit-{target.pid}.dump"
    plant(path, real)
    report = sample(procs, target)
    assert "secret" not in json.dumps(report)
    assert any(str(path) in warning and words in warning for warning in report["warnings"])


def test_another_users_mapped_dump_is_refused(procs):
    target, code = start_toy(procs, "jit-7.dump")
    dump, path = Dump(), procs.folder / "jit-7.dump"
    path.write_bytes(dump.header + dump.load(1, code, 16, "secret"))
    os.chown(path, NOBODY, NOBODY)
    report = sample(procs, target)
    assert "secret" not in json.dumps(report)
    assert any("another user" in warning for warning in report["warnings"])
