"""Runs each Check program of this folder."""
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, ROOT


@pytest.mark.parametrize("name", sorted(c.stem for c in Path(__file__).parent.glob("test_*.c")))
def test_unit(name):
    done = subprocess.run([BUILD / "unit" / name], cwd=ROOT, capture_output=True, text=True,
                          errors="replace")
    assert done.returncode == 0, done.stdout + done.stderr
