"""Runs every cell of the README's table of VMs and commands, with the source that it names."""
import json
import re
import subprocess

import pytest

from harness import PHP_JIT, ROOT, WORKLOADS, conda, vm, vmscope

# Each calls `work` N times; for a JIT, the last arguments break an assumption.
LUA = "local function work(x) return x + x end for i = 1, N do work(i < N and i or 0.5) end"
PYTHON = "def work(x): return x + x\nfor i in range(N): work(i)"
RUBY = "def work(x) = x + x; N.times { |i| work(i < N - 9 ? i : 2**62 - 1) }"
PHP = ("<?php function work($x) { return $x + $x; }"
       "for ($i = 1; $i <= N; $i++) work($i < N ? $i : 0.5);")
TCL = "proc work {x} { expr {$x + $x} }; for {set i 0} {$i < N} {incr i} { work $i }"
NODE = "function work(x) { return x + x } for (let i = 1; i <= N; i++) work(i < N ? i : 'a')"
VMS = {
    "the SDK": lambda command: ([vm("luajit" if command == "exits" else "lua")], LUA),
    "CPython 3.11 to 3.15": lambda _: (["/usr/bin/python3.11", "-S"], PYTHON),
    "Ruby 3.4, 4.0": lambda command: ([conda("ruby-4.0", "ruby"), "--disable-gems",
                                       *["--yjit"] * (command == "exits")], RUBY),
    "Ruby 3.1 (Debian)": lambda _: (["/usr/bin/ruby3.1", "--disable-gems"], RUBY),
    "PHP 8.5": lambda command: ([conda("php-8.5", "php"), *PHP_JIT * (command == "exits")], PHP),
    "PHP 8.2 (Debian)": lambda _: (["/usr/bin/php8.2"], PHP),
    "Lua 5.4": lambda _: (["lua5.4"], LUA),
    "Tcl 8.6 with DTrace": lambda _: ([vm("tclsh")], TCL),
    "Node 20, 26": lambda _: ([conda("nodejs-26", "node"), "--perf-basic-prof",
                               "--no-concurrent-recompilation", "--no-concurrent-osr"], NODE),
}


def cells():
    lines = (ROOT / "README.md").read_text().split("## What it can trace\n\n")[1].split("\n\n")[0]
    head, _, *rows = ([cell.strip(" `") for cell in line.split("|")[1:-1]]
                      for line in lines.splitlines())
    return [(re.sub(r"Any VM with |\[|\]\(.*?\)", "", row[0]), command, source)
            for row in rows for command, cell in zip(head[1:], row[1:])
            for source in cell.split(", ") if source]


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    subprocess.run(["javac", "-d", folder, WORKLOADS / "matrix" / "Work.java"], check=True)
    return folder


@pytest.mark.parametrize("name,command,source", cells())
def test_cell(request, tmp_path, name, command, source):
    sampled = source == "sample" or command == "stacks"
    rounds = 3000000 if sampled else 300000 if command == "exits" else 1000
    if name == "Java 17":
        flags = ["-XX:+DTraceMethodProbes"] if source == "usdt" else ["-Xbatch"]
        argv = ["java", *flags, "-cp", request.getfixturevalue("classes"), "Work", rounds]
    else:
        argv, code = VMS[name](command)
        (tmp_path / "work").write_text(re.sub(r"\bN\b", str(rounds), code))
        argv.append(tmp_path / "work")
    output = tmp_path / "out"
    done = vmscope(command, "--source", source, *["--rate", 5000] * sampled, "-o", output,
                   *["--function", "Work.work"] * ((name, command) == ("Java 17", "trace")),
                   "--format", "text" if command == "trace" else "json", "--", *argv, cwd=tmp_path,
                   env={"PATH": "/usr/bin:/bin", "USE_ZEND_DTRACE": str(int(source == "usdt"))})
    assert done.returncode == 0 and f"source {source}" in done.stderr, done.stderr
    if command == "trace":
        assert len(re.findall(r"entering .*\bwork\b(?![)/:])", output.read_text())) == rounds
        return
    rows = json.loads(output.read_text())[command]
    if command == "calls":
        assert [row["count"] for row in rows if row["name"].endswith("work")] == [rounds]
    else:
        least = rounds if command == "ops" and not sampled else 1
        assert sum(row["count"] for row in rows) >= least
