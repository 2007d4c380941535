"""Fixtures for every test, and the run's last line."""
import os

import pytest

from cgroups import Cgroup
from harness import Processes
from matrix import Results


@pytest.fixture
def procs(tmp_path):
    """Starts targets and tracers in a scratch folder, and ends those that are left."""
    with Processes(tmp_path) as started:
        yield started


@pytest.fixture
def cgroup(procs):
    with Cgroup() as made:
        yield made


def pytest_configure(config):
    config.addinivalue_line("markers", "matrix: a live test of one build; see tests/matrix.py")
    config.addinivalue_line("markers", "arm64: `make test-arm64` runs it too")
    config.pluginmanager.register(Results())


def pytest_collection_modifyitems(items):
    """A test that only the full matrix has a build for is left out, not skipped."""
    items[:] = [item for item in items if not any(
        "empty parameter set" in mark.kwargs.get("reason", "") for mark in item.own_markers)]


def tally(config):
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    passed, failed, errors, skipped = (
        len(stats.get(outcome, [])) for outcome in ("passed", "failed", "error", "skipped"))
    return passed, failed + errors, skipped


def pytest_sessionfinish(session):
    if os.environ.get("CI") and tally(session.config)[2]:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_unconfigure(config):
    print("%d passed, %d failed, %d skipped" % tally(config))
