"""Runs each Check program of this folder."""
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, ROOT


@pytest.mark.parametrize("program", [
    *sorted(BUILD / "unit" / c.stem for c in Path(__file__).parent.glob("test_*.c")),
    BUILD / "arm64-here" / "unit" / "arch" / "test_arm64"], ids=lambda program: program.name)
def test_unit(program):
    done = subprocess.run([program], cwd=ROOT, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout + done.stderr
