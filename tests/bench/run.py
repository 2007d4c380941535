"""`make bench`: runs every bench_NAME.py here, or those named (BENCH='sdk exits'), into one table.

A benchmark is a generator, `rows(procs)`, of measure.Row.
"""
import importlib
import sys
import tempfile
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))


def main(names):
    from harness import Processes
    print(f"{'':64} {'median':>10}  {'spread':19} goal")
    for name in names or sorted(path.stem[len("bench_"):] for path in HERE.glob("bench_*.py")):
        with tempfile.TemporaryDirectory() as folder, Processes(folder) as procs:
            try:
                for row in importlib.import_module("bench_" + name).rows(procs):
                    print(row, flush=True)
            except pytest.skip.Exception as reason:
                print(f"{name}: skipped: {reason}")


if __name__ == "__main__":
    main(sys.argv[1:])
