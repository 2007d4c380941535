"""Samplers stay under the budget, keep their shares, and own up to the ticks that they miss."""
import json
import signal

import pytest

from harness import WORKLOADS
from sources import count_row

PYTHON = ["/usr/bin/python3.11", "-S", WORKLOADS / "budget" / "sampled.py"]


def sample(procs, workload, *flags, stopped=False):
    """The report, and the CPU seconds of the workload's parts."""
    target = procs.target(PYTHON)
    tracer = procs.attach("stacks", target, *flags)
    if stopped:
        tracer.send_signal(signal.SIGSTOP)
    used = json.loads(target.go(workload))
    tracer.send_signal(signal.SIGCONT)
    return tracer.report(), used


def share(report, used, part):
    """Of the samples, and of the CPU time."""
    return (count_row(report, part) / sum(count_row(report, name) for name in used),
            used[part] / sum(used.values()))


def assert_lowered_and_accounted_for(report, used, asked):
    assert report["rate"] < asked
    assert f"--rate {asked} was lowered to {report['rate']} Hz" in str(report["warnings"])
    assert report["events"] + report["lost"] == pytest.approx(
        report["rate"] * sum(used.values()), rel=0.3)


def test_a_rate_that_the_budget_cannot_pay_for_is_lowered(procs):
    report, used = sample(procs, "steady", "--rate", 5000, "--max-overhead", 0.3)
    assert_lowered_and_accounted_for(report, used, 5000)


def test_costly_samples_are_skipped_and_the_shares_stay_true(procs):
    """The tracer is stopped, so BPF alone does it. A deep sample costs many times a shallow one."""
    report, used = sample(procs, "depths", "--rate", 1000, "--max-overhead", 2, stopped=True)
    skipped, total = report["cuts"]["tick_skipped"], report["rate"] * sum(used.values())
    assert report["overhead"] * report["seconds"] < 0.02 * sum(used.values()) * 1.5
    assert "ticks were skipped" in str(report["warnings"])
    error = 1 / (total - skipped) ** 0.5
    sampled, true = share(report, used, "deep")
    assert sampled == pytest.approx(true, abs=3 * error)
    assert report["events"] + report["lost"] == pytest.approx(total, rel=6 * error)


def test_threads_that_live_for_less_than_a_period_get_their_share(procs):
    report, used = sample(procs, "threads")
    sampled, true = share(report, used, "brief")
    assert report["rate"] == 99 and sampled == pytest.approx(true, abs=0.12)


def test_time_that_got_no_tick_is_counted(procs):
    """A stopped tracer cannot make the clocks faster for the brief threads."""
    report, used = sample(procs, "threads", "--rate", 49, stopped=True)
    assert report["losses"]["tick_missed"] > 0 and report["coverage"] < 0.95
    assert report["events"] + report["lost"] == pytest.approx(49 * sum(used.values()), rel=0.2)
