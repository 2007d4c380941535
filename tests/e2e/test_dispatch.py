"""Exact opcodes of unmodified Lua, from its dispatch table."""
import collections
import re
import subprocess
import time
from pathlib import Path

import pytest

from harness import ON_ARM64, PATIENCE, WORKLOADS, totals, vmscope

READ = 63 if ON_ARM64 else 0  # the system call
LOOP = WORKLOADS / "dispatch" / "loop.lua"
MIX = WORKLOADS / "dispatch" / "hooked.lua"
EMBEDDINGS = {"shared": ["-llua5.4"], "static": ["-l:liblua5.4.a", "-lm", "-s"],
              "fixed-address": ["-l:liblua5.4.a", "-lm", "-s", "-no-pie"]}


def await_next_read(target):
    """A few opcodes run between the workload's answer and its next read."""
    deadline = time.monotonic() + PATIENCE
    while not Path(f"/proc/{target.pid}/syscall").read_text().startswith(f"{READ} 0x0 "):
        assert time.monotonic() < deadline
        time.sleep(0.005)


def traced(procs, argv, rounds, *flags):
    target = procs.target(argv)
    await_next_read(target)
    tracer = procs.attach("ops", target, "--exact", *flags)
    target.go(str(rounds))
    await_next_read(target)
    return tracer.report(), tracer.log


def assert_loop(report, turns):
    counts = totals(report["ops"])
    assert [counts[name] for name in ("MULK", "BXOR", "FORLOOP")] == [turns] * 3
    assert (report["exact"], report["lost"], report["unit"]) == (True, 0, "executions")


@pytest.mark.arm64
def test_counts_match_luas_own_hook(procs):
    """Two sizes are compared, so that the opcodes around the work cancel out."""
    hooked = procs.target(["lua5.4", MIX, "hooked"])
    own = [int(hooked.go(str(rounds))) for rounds in (0, 200)]
    seen = [totals(traced(procs, ["lua5.4", MIX, "plain"], rounds)[0]["ops"])
            for rounds in (0, 200)]
    # A hook is not called for VARARGPREP.
    dispatched = [sum(counts.values()) - counts.get("VARARGPREP", 0) for counts in seen]
    assert dispatched[1] - dispatched[0] == own[1] - own[0] > 30000


@pytest.mark.arm64
def test_a_handler_that_is_run_into_is_not_counted_for_that(procs):
    counts = totals(traced(procs, ["lua5.4", MIX, "plain"], 100)[0]["ops"])
    assert counts["TFORPREP"] == 2 * 100
    assert counts["TFORCALL"] == (4 + 3) * 100 + 1  # one after each turn, and one for io.lines
    assert "TFORLOOP" not in counts


def test_names_are_those_that_luac_prints(procs, tmp_path):
    """Straight code runs each of its instructions once, but for the fallbacks of arithmetic."""
    script = tmp_path / "straight.lua"
    script.write_text("""
        local a, b, f, t, s, no, yes, none = 7, 100000, 2.0, {1, 2}, "s", false, true, nil
        local r = a + 1, a + 1.5, a - 1.5, a * 2, a % 2, a ^ 2, a / 2, a // 2, a & 1, a | 1, a ~ 1
        r = a >> 1, 1 << a, a + b, a - b, a * b, a % b, a ^ f, a / b, a // b, a & b, a | b, a ~ b
        r = a << a, a >> a, -a, ~a, not a, #t, s .. s, t[a], t[1], t.x, print, s:len(), _ENV, ...
        t[a] = 1 t[1] = 1 t.x = 1 global = function() end
    """)
    listing = subprocess.check_output(["luac5.4", "-l", "-p", script], text=True)
    names = re.findall(r"^\t\d+\t\[\d+\]\t(\w+)", listing.split("\nfunction")[0], re.M)
    expected = collections.Counter(name for name in names
                                   if not name.startswith(("MMBIN", "EXTRAARG")))
    report, _ = procs.launch("ops", ["lua5.4", script])
    assert totals(report["ops"]) == expected
    assert len(expected) > 45


def test_it_says_first_how_slow_it_will_be(procs):
    report, log = traced(procs, ["lua5.4", LOOP], 5000)
    assert_loop(report, 5000)
    assert (report["source"], report["target"]["vm"]) == ("uprobe", "lua")
    assert "times slower" in log.split("vmscope: attached")[0]


@pytest.mark.parametrize("embedding", EMBEDDINGS)
def test_embedded_lua_is_found(procs, tmp_path, embedding):
    host = tmp_path / "host"
    subprocess.run(["cc", "-o", host, WORKLOADS / "dispatch" / "embed.c", *EMBEDDINGS[embedding]],
                   check=True)
    assert_loop(traced(procs, [host, LOOP], 3000)[0], 3000)


def test_shared_and_entered_handlers_keep_their_counts(procs, tmp_path):
    toy = tmp_path / "toy"
    subprocess.run(["cc", "-s", "-o", toy, WORKLOADS / "dispatch" / "toy.S"], check=True)
    report, _ = procs.launch("ops", [toy])
    assert totals(report["ops"]) == {"MOVE": 100, "LOADI|LOADF": 300, "LOADK": 100, "LOADKX": 300,
                                     "LOADFALSE": 200, "LFALSESKIP": 100, "LOADTRUE": 300,
                                     "LOADNIL": 100}


def test_pairs_follow_the_loop(procs):
    report, _ = traced(procs, ["lua5.4", LOOP], 3000, "--pairs")
    pairs = totals(report["ops"], lambda row: (row["name"], row["next"]))
    assert pairs["MULK", "BXOR"] == pairs["BXOR", "FORLOOP"] == 3000
    assert pairs["FORLOOP", "MULK"] == 2999


def test_attaching_is_governed_by_default(procs):
    target = procs.target(["lua5.4", LOOP])
    tracer = procs.attach("ops", target, "--source", "uprobe")
    target.go("150000000")
    report = tracer.report()
    counts = totals(report["ops"])
    assert not report["exact"]
    for name in ("MULK", "BXOR", "FORLOOP"):
        assert counts[name] / sum(counts.values()) == pytest.approx(1 / 3, abs=0.03)


def test_by_function_is_refused(procs):
    done = vmscope("ops", "-p", procs.target(["lua5.4", LOOP]).pid, "--exact", "--by", "function")
    assert done.returncode == 1
    assert "cannot count by function" in done.stderr


def test_another_version_is_refused_by_name(procs):
    done = vmscope("ops", "-p", procs.target(["lua5.3", LOOP]).pid, "--exact")
    assert done.returncode == 1
    assert re.search(r"lua 5\.3\.\d", done.stderr)
