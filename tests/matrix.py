"""The builds that people install, and which commands were seen to work on each.

A VM's tests list its builds, and say which commands a test proves, from which source:

    BUILDS = [Build("Ruby", "3.4", "shared libruby", quick=True, make=...), ...]

    @each(BUILDS, stacks="sample", ops="uprobe")
    def test_frames_are_the_vms_own(procs, build):

`make test` runs the quick builds. `make test-matrix` runs them all, and scripts/make-table.py turns
its results into the README's table.
"""
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from harness import ON_ARM64

RESULTS = os.environ.get("VMSCOPE_MATRIX")  # the file for the results of a full run

ON_ARM64_KINDS = ("Debian 13", "Debian 13, stripped", "Debian 13's source, with YJIT")


@dataclass
class Build:
    vm: str  # as the README names it
    version: str
    kind: str = ""  # what sets it apart, such as "Debian 13" or "musl, stripped"
    quick: bool = False  # in `make test` too
    make: Any = None  # for the VM's own tests: how to get this build

    def __str__(self):
        return re.sub(r"[^\w.]+", "-", f"{self.version} {self.kind}".strip())


def is_to_run(build):
    if ON_ARM64:
        return build.kind in ON_ARM64_KINDS or "SDK" in build.vm
    return build.quick or RESULTS


def cases(builds, *arguments, **sources):
    """The parameters of a test for each build that is to run, with `arguments` after the build."""
    return [pytest.param(build, *arguments, id="-".join([str(build), *arguments]),
                         marks=pytest.mark.matrix(build=build, sources=sources))
            for build in builds if is_to_run(build)]


def each(builds, **sources):
    """Runs a test on each build. `sources` has the source of each command that it proves."""
    return pytest.mark.parametrize("build", cases(builds, **sources))


class Results:
    """A plug-in that saves the outcome of each such test."""

    def __init__(self):
        self.tests = {}

    def pytest_collection_finish(self, session):
        for item in session.items:
            if mark := item.get_closest_marker("matrix"):
                build = mark.kwargs["build"]
                self.tests[item.nodeid] = {"vm": build.vm, "version": build.version,
                                           "kind": build.kind, "sources": mark.kwargs["sources"],
                                           "passed": False}

    def pytest_runtest_logreport(self, report):
        if report.nodeid in self.tests and (report.when == "call" or report.failed):
            self.tests[report.nodeid]["passed"] = report.passed

    def pytest_sessionfinish(self):
        if RESULTS:
            Path(RESULTS).write_text(json.dumps(list(self.tests.values()), indent=1))
