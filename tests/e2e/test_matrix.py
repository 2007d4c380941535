"""A launched run of every command, from every source, on each kind of VM."""
import json
import re
import subprocess

import pytest

from harness import ON_ARM64, PHP_JIT, WORKLOADS, conda, totals, vm, vmscope
from matrix import Build, cases

# Each calls `work` N times, which adds; for a JIT, the last arguments break an assumption.
LUA = "local function work(x) return x + x end for i = 1, N do work(i < N and i or 0.5) end"
CODE = {
    "Lua": LUA,
    "Any with the SDK": LUA,
    "CPython": "def work(x): return x + x\nfor i in range(N): work(i)",
    "Ruby": "def work(x) = x + x; N.times { |i| work(i < N - 9 ? i : 2**62 - 1) }",
    "PHP": "<?php function work($x) { return $x + $x; }"
           "for ($i = 1; $i <= N; $i++) work($i < N ? $i : 0.5);",
    "Tcl": "proc work {x} { expr {$x + $x} }; for {set i 0} {$i < N} {incr i} { work $i }",
    "Node": "function work(x) { return x + x } for (let i = 1; i <= N; i++) work(i < N ? i : 'a')",
}
ADDS = re.compile(r"(ZEND_)?ADD|add|opt_plus|BINARY_OP_ADD_INT")
NODE_FLAGS = ["--perf-basic-prof", "--no-concurrent-recompilation", "--no-concurrent-osr"]


def cells(name, version, kind, make, **sources):
    """`make` gives the argv for a command."""
    return [case for command, listed in sources.items() for source in listed.split()
            for case in cases([Build(name, version, kind, True, make)], command, source,
                              **{command: source})]


CELLS = [
    *cells("Any with the SDK", "any", "", lambda job: [vm("luajit" if job == "exits" else "lua")],
           ops="sdk", calls="sdk", exits="sdk", stacks="sdk", trace="sdk"),
    *cells("CPython", "3.11", "Debian 12", lambda _: ["/usr/bin/python3.11", "-S"],
           ops="sample uprobe", calls="uprobe", stacks="sample", trace="uprobe"),
    *cells("Ruby", "4.0", "conda-forge",
           lambda job: [conda("ruby-4.0", "ruby"), "--disable-gems",
                        *["--yjit"] * (job == "exits")],
           ops="sample uprobe", calls="uprobe", exits="uprobe", stacks="sample", trace="uprobe"),
    *cells("Ruby", "3.1", "Debian 12", lambda _: ["/usr/bin/ruby3.1", "--disable-gems"],
           ops="sample uprobe", calls="uprobe", stacks="sample", trace="uprobe"),
    *cells("PHP", "8.5", "", lambda job: [conda("php-8.5", "php"), *PHP_JIT * (job == "exits")],
           ops="sample", exits="uprobe", stacks="sample"),
    *cells("PHP", "8.2", "Debian 12", lambda _: ["/usr/bin/php8.2"],
           ops="sample", calls="usdt", stacks="sample", trace="usdt"),
    *cells("Lua", "5.4", "Debian 12", lambda _: ["lua5.4"], ops="sample uprobe", stacks="sample"),
    *cells("Lua", "5.4", "Debian 13", lambda _: ["lua5.4"], ops="uprobe") * ON_ARM64,
    *cells("Tcl", "8.6", "with DTrace", lambda _: [vm("tclsh")],
           ops="usdt", calls="usdt", trace="usdt"),
    *cells("Node", "26", "", lambda _: [conda("nodejs-26", "node"), *NODE_FLAGS],
           exits="uprobe", stacks="sample"),
    *cells("Java", "17", "Debian 12", None,
           calls="usdt", exits="uprobe", stacks="sample", trace="usdt"),
]


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    subprocess.run(["javac", "-d", folder, WORKLOADS / "matrix" / "Work.java"], check=True)
    return folder


def is_in_the_workload(frame):
    """A perf map has a function's file in its name."""
    return re.search(r"/work\b|^Work.java$", frame["file"] or frame["name"])


@pytest.mark.parametrize("build,command,source", CELLS)
def test_cell(request, tmp_path, build, command, source):
    sampled = source == "sample" or command == "stacks"
    rounds = 3000000 if sampled else 300000 if command == "exits" else 1000
    rounds *= 30 if sampled and build.vm in ("Java", "Node") else 1
    if build.vm == "Java":
        flags = ["-XX:+DTraceMethodProbes"] if source == "usdt" else ["-Xbatch"]
        argv = ["java", *flags, "-cp", request.getfixturevalue("classes"), "Work", rounds]
    else:
        (tmp_path / "work").write_text(re.sub(r"\bN\b", str(rounds), CODE[build.vm]))
        argv = [*build.make(command), tmp_path / "work"]
    output = tmp_path / "out"
    done = vmscope(command, "--source", source, *["--rate", 5000] * sampled, "-o", output,
                   *["--function", "Work.work"] * ((build.vm, command) == ("Java", "trace")),
                   "--format", "text" if command == "trace" else "json", "--", *argv, cwd=tmp_path,
                   env={"PATH": "/usr/bin:/bin", "USE_ZEND_DTRACE": str(int(source == "usdt"))})
    assert done.returncode == 0 and f"source {source}" in done.stderr, done.stderr
    if command == "trace":
        assert len(re.findall(r"entering .*\bwork\b(?![)/:])", output.read_text())) == rounds
        return
    rows = json.loads(output.read_text())[command]
    if command == "calls":
        assert [row["count"] for row in rows if row["name"].endswith("work")] == [rounds]
    elif command == "ops":
        adds = totals(rows, lambda row: bool(ADDS.fullmatch(row["name"])))
        assert adds[True] >= (0.005 * adds[False] if sampled else 0.95 * rounds)
    else:
        own = totals(rows, lambda row: any(map(is_in_the_workload, row["stack"])))
        assert own[True] >= (max(30, own.get(False, 0) / 2) if sampled else 1)
