"""Starts VMs and vmscope for the tests and the benchmarks.

A workload prints "ready" and waits for a line; does its work; prints its own counts; and waits
again. So a test attaches first, and knows exactly what ran inside the window:

    target = procs.target([vm("lua"), script])
    tracer = procs.attach("ops", target)
    expected = target.go()
    report = tracer.report()
"""
import json
import os
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("VMSCOPE_BUILD", ROOT / "build"))
ON_ARM64 = os.uname().machine == "aarch64"  # in the guest of `make test-arm64`, which is Debian 13
VMSCOPE = os.environ.get("VMSCOPE", str(BUILD / "vmscope"))
WORKLOADS = ROOT / "tests" / "workloads"
SHARED = ROOT.parent / "shared"
PATIENCE = float(os.environ.get("VMSCOPE_TEST_PATIENCE", 120))  # seconds; only a hang takes it
# A launched command would otherwise run as the user who ran `sudo make test`.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("SUDO_")}
PHP_JIT = ["-dopcache.enable_cli=1", "-dopcache.jit=tracing", "-dopcache.jit_buffer_size=16M",
           "-dopcache.file_update_protection=0"]


def vm(name):
    """A VM that `make vms` builds."""
    return str(BUILD / "vms" / name)


def conda(package, program):
    """A program from conda-forge, such as conda("ruby-4.0", "ruby")."""
    path = BUILD / "conda" / package / "bin" / program
    if not path.exists():
        pytest.skip(f"{package} comes from conda-forge: put micromamba on the PATH")
    return str(path)


def vmscope(*args, **options):
    """Runs vmscope to its end."""
    options.setdefault("env", ENVIRONMENT)
    return subprocess.run([VMSCOPE, *map(str, args)], capture_output=True, encoding="utf-8",
                          errors="replace", timeout=PATIENCE, **options)


def flags_for(target):
    return getattr(target, "flags", None) or ["-p", str(getattr(target, "pid", target))]


def totals(rows, key="name"):
    """Sums the rows' counts by a field, or by a function of the row."""
    sums = {}
    for row in rows:
        label = key(row) if callable(key) else row[key]
        sums[label] = sums.get(label, 0) + row["count"]
    return sums


def without_own_work(report):
    """Gives the time of [gc] and [jit] to the frame that caused it, for a test of guest frames."""
    for row in report.get("stacks", []):
        if len(row["stack"]) > 1 and row["stack"][0]["name"] in ("[gc]", "[jit]"):
            del row["stack"][0], row.get("first_lines", [0])[0]
    return report


def is_rare(count, total, share=0.005):
    """Whether `count` of `total` samples fits a true share of at most `share`."""
    return count <= share * total + 4 * (share * total) ** 0.5


def eventually(look, wanted=bool):
    """Calls `look` until `wanted` accepts what it gives, and returns that."""
    deadline = time.monotonic() + PATIENCE
    while not wanted(seen := look()):
        assert time.monotonic() < deadline, seen
        time.sleep(0.02)
    return seen


def read_line(stream):
    """One line of an unbuffered pipe; "" at its end."""
    line, deadline = b"", time.monotonic() + PATIENCE
    while not line.endswith(b"\n"):
        if not select.select([stream], [], [], max(deadline - time.monotonic(), 0))[0]:
            raise TimeoutError(f"no whole line came, only {line!r}")
        byte = stream.read(1)
        if not byte:
            break
        line += byte
    return line.decode(errors="replace")


class Target(subprocess.Popen):
    def line(self):
        return read_line(self.stdout).rstrip("\n")

    def send(self, text="go"):
        self.stdin.write(text.encode() + b"\n")

    def go(self, text="go"):
        """Lets the workload take its next step, and returns the line that it prints."""
        self.send(text)
        return self.line()

    def finish(self):
        self.stdin.close()
        return self.wait(PATIENCE)


class Tracer(subprocess.Popen):
    log = ""
    output = None

    def await_log(self, words):
        while words not in self.log:
            line = read_line(self.stderr)
            assert line, f"vmscope ended before it said '{words}':\n{self.log}"
            self.log += line

    def await_attached(self):
        self.await_log("vmscope: attached")

    def text(self, interrupt=True):
        """Stops the tracer, or waits for its own end, and returns what it wrote."""
        if interrupt:
            self.send_signal(signal.SIGINT)
        self.log += self.communicate(timeout=PATIENCE)[1].decode(errors="replace")
        assert self.returncode == 0, self.log
        return self.output.read_text(encoding="utf-8")

    def report(self, interrupt=True):
        return json.loads(self.text(interrupt))


class Processes:
    def __init__(self, folder):
        self.folder, self.started = Path(folder), []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self.started):
            with process:
                process.kill()

    def target(self, argv, ready=True, env=None, **options):
        """Starts a workload, with `env` added to its environment, and waits for its "ready"."""
        options.setdefault("cwd", self.folder)
        target = Target(list(map(str, argv)), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                        bufsize=0, env={**ENVIRONMENT, **(env or {})}, **options)
        self.started.append(target)
        if ready:
            assert target.line() == "ready"
        return target

    def attach(self, command, target, *flags, format="json", prefix=(), env=None, program=VMSCOPE):
        """Starts `vmscope COMMAND` on a target, a PID or a cgroup, and waits for it to attach."""
        output = self.folder / f"report{len(self.started)}.out"
        argv = [*prefix, program, command, *flags_for(target), *flags]
        with output.open("wb") as stdout:
            tracer = Tracer([*map(str, argv), "--format", format], stdout=stdout, bufsize=0,
                            stderr=subprocess.PIPE, env={**ENVIRONMENT, **(env or {})})
        tracer.output = output
        self.started.append(tracer)
        tracer.await_attached()
        return tracer

    def launch(self, command, argv, *flags, env=None, status=0):
        """Runs `vmscope COMMAND -- ARGV`; returns the JSON report and the finished process."""
        output = self.folder / "launched.json"
        done = vmscope(command, "-o", output, *flags, "--", *argv, cwd=self.folder,
                       stdin=subprocess.DEVNULL, env={**ENVIRONMENT, **(env or {})})
        assert done.returncode == status, done.stderr
        return json.loads(output.read_text(encoding="utf-8")), done
