"""What a timed run shows on a terminal, and keeps out of a pipe."""
import os
import pty
import re
import subprocess
import termios

import pytest

from harness import ENVIRONMENT, PATIENCE, VMSCOPE, vm, vmscope

STYLE = re.compile(r"\x1b\[[\d;]*m")


def on_terminal(*args, no_color=""):
    leader, follower = pty.openpty()
    termios.tcsetwinsize(follower, (24, 100))
    with subprocess.Popen([VMSCOPE, *map(str, args)], stdout=follower, stderr=follower,
                          env={**ENVIRONMENT, "NO_COLOR": no_color}) as tracer:
        os.close(follower)
        shown = b""
        with open(leader, "rb", buffering=0) as screen, pytest.raises(OSError):  # EIO at the end
            while True:
                shown += screen.read(4096)
        assert tracer.wait(PATIENCE) == 0
    return shown.decode()


@pytest.fixture
def busy(procs):
    target = procs.target([vm("toy")])
    target.send("run 100000000000")
    return target.pid


def test_a_timed_run_shows_progress_and_clears_it(busy):
    shown = on_terminal("ops", "-p", busy, "-d", 2)
    steps = re.findall(r"\r\[(#*) *\] (\d\.\d) s left", shown)
    filled, left = [len(bar) for bar, _ in steps], [float(seconds) for _, seconds in steps]
    assert filled == sorted(filled) and left == sorted(left, reverse=True) and left[-1] < left[0]
    assert "PUSH" in shown.split("\r\x1b[K")[1]


def test_colour_honours_no_color(busy):
    assert STYLE.search(on_terminal("ops", "-p", busy, "-d", 0.2))
    assert not STYLE.search(on_terminal("ops", "-p", busy, "-d", 0.2, no_color="1"))


def test_a_pipe_gets_neither(busy):
    done = vmscope("ops", "-p", busy, "-d", 0.3)
    assert done.returncode == 0 and "s left" not in done.stderr
    assert "\x1b" not in done.stdout + done.stderr
