"""wabt's interpreter with the SDK, against its own --trace."""
import re
import subprocess
from collections import Counter

import pytest

from harness import WORKLOADS, totals, vm, vmscope
from traces import events, fib_calls


def interpreter(folder, *flags):
    module = folder / "numbers.wasm"
    subprocess.run(["wat2wasm", "--enable-tail-call", *flags, "-o", module,
                    WORKLOADS / "trace" / "numbers.wat"], check=True)
    return [vm("wasm-interp"), module, "--enable-tail-call", "--host-print", "--run-all-exports"]


def own_trace(argv):
    """(depth, offset, opcode) from Debian's build, which has no SDK."""
    text = subprocess.check_output(["wasm-interp", *argv[1:], "--trace"], text=True)
    return [(int(depth) + 1, int(offset), name)
            for depth, offset, name in re.findall(r"^#(\d+)\. +(\d+): V:\d+ *\| (\S+)", text, re.M)]


def test_the_histogram_equals_the_interpreters_own_trace(tmp_path):
    argv, counts = interpreter(tmp_path), tmp_path / "ops.txt"
    assert vmscope("ops", "--format", "counts", "-o", counts, "--", *argv).returncode == 0
    expected = Counter(name for _, _, name in own_trace(argv))
    assert sorted(counts.read_text().splitlines()) == sorted(
        f"{name}: {count}" for name, count in expected.items())
    assert expected["local.get"] > fib_calls(15)


def test_the_trace_equals_it_step_for_step(tmp_path):
    argv = interpreter(tmp_path, "--debug-names")
    steps, _ = events(tmp_path, argv, "--ops")
    ops = [step for step in steps if step["event"] == "op"]
    assert [(op["depth"], op["offset"], op["name"]) for op in ops] == own_trace(argv)
    assert [op["values"] for op in ops if op["name"] == "f64.mul"] == [["5", "5", "0.5"]]
    entered = [(step["name"], step["depth"]) for step in steps if step["event"] == "enter"]
    assert entered[:6] == [
        ("trapping", 1), ("fail", 2), ("main", 1), ("tail", 2), ("halve", 2), ("fib", 2)]


@pytest.mark.parametrize("flags, fib, main", [(["--debug-names"], "fib", "main"),
                                              ([], "func[1]", "run")])
def test_calls_name_wasm_functions(procs, tmp_path, flags, fib, main):
    report, _ = procs.launch("calls", interpreter(tmp_path, *flags))
    calls = totals(report["calls"])
    assert (calls[fib], calls[main]) == (fib_calls(15), 1)
    assert [row["name"] for row in report["calls"] if row["builtin"]] == ["host.print"]
