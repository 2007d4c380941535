"""The workloads whose lines, instructions and operands are known."""
from harness import WORKLOADS

HERE = WORKLOADS / "places"


def line_of(script, mark):
    """The number of the line that ends with `@mark`."""
    lines = (HERE / script).read_text().split("\n")
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"@{mark}"))
