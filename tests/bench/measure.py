"""What the benchmarks share: interleaved rounds, ratios, and the table's rows."""
import os
import re
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

ROUNDS = int(os.environ.get("ROUNDS", 5))


@dataclass
class Row:
    label: str
    values: list  # one for each round
    unit: str = "x"
    most: Optional[float] = None
    least: Optional[float] = None

    @property
    def median(self):
        return statistics.median(self.values)

    def __str__(self):
        goal = ""
        if self.most is not None:
            goal = f"at most {self.most:g}" + (": MISSED" if self.median > self.most else "")
        if self.least is not None:
            goal = f"at least {self.least:g}" + (": MISSED" if self.median < self.least else "")
        spread = f"{min(self.values):.4g} to {max(self.values):.4g}" if self.values[1:] else ""
        return f"{self.label:64} {self.median:7.4g} {self.unit:2}  {spread:19} {goal}"


def interleave(cases, rounds=ROUNDS):
    """Calls each function of a dict once a round, so that drift hits all alike; lists by name."""
    results = {name: [] for name in cases}
    for _ in range(rounds):
        for name, case in cases.items():
            results[name].append(case())
    return results


def ratios(values, baseline):
    return [value / base for value, base in zip(values, baseline)]


def cpu_seconds(pid):
    """The CPU time of a process's live threads."""
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def megabytes(pid, field="VmHWM"):
    return int(re.search(field + r":\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024
