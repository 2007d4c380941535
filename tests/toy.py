"""The arithmetic of the toy VM in workloads/toy."""
from harness import totals


def expected(command, rounds):
    if command == "ops":
        return {"PUSH": 2 * rounds, "CALL": rounds, "ADD": rounds}
    return {"outer": rounds, "inner": rounds}


def assert_exactly(report, rounds):
    command = report["command"]
    assert totals(report[command]) == expected(command, rounds)
    assert report["exact"] and report["lost"] == 0, report["warnings"]
