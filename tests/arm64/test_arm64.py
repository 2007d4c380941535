"""What only the guest of `make test-arm64` checks."""
import json
import os
import subprocess
from pathlib import Path

import pytest

import wholes
from arm64.exchange import open_others, save
from harness import WORKLOADS, eventually, totals, vmscope
from matrix import each
from toy import assert_exactly

HERE = WORKLOADS / "toy"
# The function in which each workload waits for its next line.
WAITERS = {"CPython": "<module>", "Ruby": "<main>", "PHP": "{main}", "Lua": "main chunk",
           "LuaJIT": "main chunk", "Node": "main", "Java": "main"}


@each(wholes.builds(), dump="yes", wall="yes")
def test_a_waiting_thread_is_in_its_own_function(procs, build):
    target, waiter = wholes.start(procs, build), WAITERS[build.vm]

    def waits(rows):
        return [row for row in rows if waiter in wholes.names(row) and row["wait"] == "io"]

    def dump(*flags):
        done = vmscope("dump", "-p", target.pid, "--format", "json", *flags)
        return waits(json.loads(done.stdout)["dump"])

    row, = eventually(dump)
    assert not row["truncated"]
    whole, = dump("--native")
    assert [frame for frame in whole["stack"] if frame["line"]] == [
        frame for frame in row["stack"] if frame["line"]]
    assert any("libc.so" in (frame["file"] or "") for frame in whole["stack"][:2])
    report = procs.attach("stacks", target, "--wall", "-d", 0.5).report(False)
    assert wholes.count(waits(report["stacks"])) == pytest.approx(report["seconds"] * 99, abs=6)


@pytest.mark.arm64
def test_recordings_go_both_ways():
    save(Path(os.environ["VMSCOPE_SHARE"]))
    open_others(Path(os.environ["VMSCOPE_SHARE"]))


@pytest.mark.arm64
def test_names_behind_tagged_pointers_are_read(procs):
    source = procs.folder / "tagged.c"
    source.write_text("""#include <stdint.h>
        #include <sys/sdt.h>
        int main(void) {
            for (uintptr_t tag = 0; tag < 256; tag++)
                DTRACE_PROBE1(toy, op, (const char *)((uintptr_t)"add" | tag << 56));
        }""")
    subprocess.run(["cc", "-O1", "-o", procs.folder / "tagged", source], check=True)
    report, _ = procs.launch("ops", [procs.folder / "tagged"], "--probe=op=toy:op")
    assert totals(report["ops"]) == {"add": 256}


@pytest.mark.arm64
def test_the_sdk_counts_in_code_that_signs_its_returns(procs):
    toy = procs.folder / "toy"
    subprocess.run(["cc", "-O2", "-mbranch-protection=standard", "-Iinclude", "-pthread", "-o", toy,
                    *HERE.glob("*.c")], check=True)
    assert_exactly(procs.launch("calls", [toy, "threads 2 5001"])[0], 10002)
