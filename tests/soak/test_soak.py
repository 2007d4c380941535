"""Traces VMs that make and free code without a pause, all at once, for SOAK_SECONDS.

Most VMs make the same NAMES names over and over, at addresses that other names have just left; one
never repeats a name, and is held to a limit on functions. So the report has a fixed size, and
whatever else grows in the tracer is a leak.
"""
import json
import os
import re
import time
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from harness import WORKLOADS, Processes, totals, vm

SECONDS = float(os.environ.get("SOAK_SECONDS", 2))
NAMES = 199
CPU_SHARE = 0.1  # of one core, for each VM
LEAST_ROUNDS = 8
GROWTH_KB = 1024
# Names are dropped once their records take 4 MB, which a short run of new ones does not reach.
GENERATION_KB = 8192
CHURN = WORKLOADS / "churn"
STACKS = ["stacks", "--rate", 4999]
PYTHON = ["/usr/bin/python3", CHURN / "churn.py", NAMES]

# The tracer's command and flags, the VM, and the line that makes it go through the names once.
CASES = {
    "lua-calls": (["calls", "--exact"], [vm("lua"), CHURN / "churn.lua", NAMES], "go"),
    "toy-exits": (["exits", "--exact", "-i", 1], [vm("toy")], f"churn {NAMES} {NAMES}"),
    "python-stacks": (STACKS, PYTHON, "go"),
    # A small map makes the tracer empty it, and forget old code, again and again.
    "python-small-map": ([*STACKS, "--map-size", 1024], PYTHON, "go"),
    "python-endless": (["calls", "--exact", "-i", 1, "--max-functions", NAMES],
                       ["/usr/bin/python3", CHURN / "endless.py", NAMES], "go"),
    "ruby-stacks": (STACKS, ["/usr/bin/ruby", CHURN / "churn.rb", NAMES], "go"),
}


@dataclass
class Run:
    target: object
    tracer: object
    step: str
    rounds: int = 0
    memory: list = field(default_factory=list)
    descriptors: list = field(default_factory=list)
    reports: list = field(default_factory=list)

    def cpu_seconds(self):
        return int(Path(f"/proc/{self.target.pid}/schedstat").read_text().split()[0]) / 1e9

    def advance(self):
        assert self.target.go(self.step) == "done"
        self.rounds += 1

    def measure(self):
        """Memory is in kB: the tracer's heap, and what the kernel holds for its BPF maps."""
        proc = Path(f"/proc/{self.tracer.pid}")
        heap = int(re.search(r"RssAnon:\s*(\d+)", (proc / "status").read_text())[1])
        files, maps = list((proc / "fdinfo").iterdir()), 0
        for file in files:
            try:
                maps += sum(map(int, re.findall(r"memlock:\s*(\d+)", file.read_text())))
            except (FileNotFoundError, ProcessLookupError):  # closed meanwhile
                continue
        self.memory.append(heap + maps // 1024)
        self.descriptors.append(len(files))

    def rows(self):
        return [row for report in self.reports for row in report[report["command"]]]


def drive(runs):
    start = time.monotonic()
    while (elapsed := time.monotonic() - start) < SECONDS or any(
            run.rounds < LEAST_ROUNDS for run in runs):
        due = [run for run in runs if run.cpu_seconds() < CPU_SHARE * elapsed]
        for run in due:
            run.advance()
        for run in runs:
            if len(run.memory) <= min(elapsed / SECONDS, 1) * 100:
                run.measure()
        time.sleep(0.005 if due else 0.05)


def quarters(values):
    return [values[len(values) * i // 4:len(values) * (i + 1) // 4] for i in range(4)]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("soak")) as procs:
        runs = {}
        for name, ((command, *flags), argv, step) in CASES.items():
            target = procs.target(argv)
            runs[name] = Run(target, procs.attach(command, target, *flags), step)
        drive(runs.values())
        for name, run in runs.items():
            text = run.tracer.text()
            run.reports = list(map(json.loads,
                                   text.splitlines() if "-i" in CASES[name][0] else [text]))
            print(f"\n{name}: {run.rounds * NAMES} functions made in {run.cpu_seconds():.1f} s of "
                  f"CPU, {sum(row['count'] for row in run.rows())} events in "
                  f"{len(run.rows())} rows, {sum(part['lost'] for part in run.reports)} lost; by "
                  f"quarter, peak kB {list(map(max, quarters(run.memory)))} and descriptors "
                  f"{list(map(min, quarters(run.descriptors)))}")
        return runs


@pytest.mark.parametrize("name", CASES)
def test_memory_and_descriptors_stay_flat(runs, name):
    """The first half is for tables to fill. A descriptor may be open for a moment."""
    _, settled, _, last = quarters(runs[name].memory)
    is_filling = name == "python-endless" and SECONDS < 60
    assert max(last) <= max(settled) + (GENERATION_KB if is_filling else GROWTH_KB)
    _, settled, _, last = quarters(runs[name].descriptors)
    assert min(last) <= min(settled)


def test_every_lua_call_has_its_own_name_file_and_line(runs):
    run = runs["lua-calls"]
    made = [row for row in run.rows() if row["name"].startswith("made")]
    assert totals(made, lambda row: (row["name"], row["file"], row["line"])) == {
        (f"made{k}", f"chunk{k}", k + 1): run.rounds * (k % 7 + 1) for k in range(NAMES)}
    assert all(report["exact"] and not report["cuts"] for report in run.reports)


def test_every_exit_has_its_own_name(runs):
    run = runs["toy-exits"]
    assert totals(run.rows(), lambda row: row["stack"][0]["name"]) == {
        f"made{k}": run.rounds for k in range(NAMES)}
    assert all(report["exact"] for report in run.reports)


@pytest.mark.parametrize("name", ["python-stacks", "python-small-map", "ruby-stacks"])
def test_every_sampled_function_is_the_one_that_its_caller_calls(runs, name):
    calls = [(frame, caller, row["count"]) for row in runs[name].rows()
             for frame, caller in zip(row["stack"], row["stack"][1:]) if "via" in caller["name"]]
    assert calls
    for frame, caller, count in calls:
        k = int(caller["name"].partition("via")[2])
        assert (frame["name"], frame["file"], frame["line"]) == (
            caller["name"].replace("via", "made"), f"chunk{k}", k + 1), count
