"""What the tests of `trace` share."""
import json
import subprocess

from harness import ENVIRONMENT, VMSCOPE, vmscope, Target, read_line


def fib_calls(n):
    return 1 if n < 2 else 1 + fib_calls(n - 1) + fib_calls(n - 2)


def fib_depths(n, depth):
    """("enter" or "exit", depth) for each step of the usual recursion."""
    inner = fib_depths(n - 1, depth + 1) + fib_depths(n - 2, depth + 1) if n >= 2 else []
    return [("enter", depth), *inner, ("exit", depth)]


def parse(text):
    """The events of JSON lines, and the last line, which is about the whole."""
    *events, end = map(json.loads, text.splitlines())
    assert end["event"] == "end"
    return events, end


def traced(folder, argv, *flags, name="trace.txt", status=0, stdin=""):
    """What `vmscope trace -o NAME -- ARGV` writes."""
    done = vmscope("trace", "-o", folder / name, *flags, "--", *argv, input=stdin, cwd=folder)
    assert done.returncode == status, done.stderr
    return (folder / name).read_text(encoding="utf-8")


def events(folder, argv, *flags, **options):
    return parse(traced(folder, argv, *flags, name="trace.jsonl", **options))


class Piped(Target):
    """`vmscope trace -- ARGV` into a pipe, for a workload that answers on stderr."""

    def __init__(self, procs, argv, *flags):
        super().__init__([VMSCOPE, "trace", *flags, "--", *map(str, argv)], stdin=subprocess.PIPE,
                         stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0, env=ENVIRONMENT)
        procs.started.append(self)
        assert self.line().startswith("vmscope: attached")
        assert self.line() == "ready"

    def line(self):
        return read_line(self.stderr).rstrip("\n")
