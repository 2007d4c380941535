"""`vmscope top`, as a person sees it in tmux."""
import json
import os
import re
import signal

import pytest

from harness import WORKLOADS, eventually, totals, vm, vmscope
from live import HOSTILE, Terminal

QUICK = ("-i", "0.2")
COLOUR = re.compile(r"\x1b\[(\d+;)*3[1-7]m")


@pytest.fixture
def toy(procs):
    return procs.target([vm("toy")])


@pytest.fixture
def top(toy, tmp_path):
    """On the opcodes of a thousand rounds."""
    with Terminal(tmp_path, toy.pid, *QUICK, "--exact") as terminal:
        terminal.wait("nothing seen yet")
        toy.go("run 1000")
        terminal.wait(r"^PUSH .* 2,000 ", r"^ADD .* 1,000 ", r"^CALL .* 1,000 ")
        yield terminal


def names(text):
    return re.findall(r"^(PUSH|ADD|CALL) ", text, re.M)


def test_header_says_how_far_to_trust_the_numbers(top, toy):
    top.wait(f"toy 1.0, PID {toy.pid}  4,000 opcode executions",
             r"source sdk  exact  lost 0  cut 0  overhead <?\d")


def test_rows_have_rates_bars_and_a_history(toy, tmp_path):
    with Terminal(tmp_path, toy.pid, *QUICK) as top:
        top.wait("nothing seen yet")
        toy.send("run 100000000000")
        top.wait(r"^PUSH +[1-9][\d,]+ +50\.0% +[\d,]+ █{10} +[▁-▇ ]*[▁-▇]{3}$",
                 r"^ADD +[1-9][\d,]+ +25\.0% +[\d,]+ █{5} ")


def test_sorts_and_filters(top):
    assert names(top.text()) == ["PUSH", "ADD", "CALL"]
    top.press("s", "s")
    eventually(top.text, lambda text: names(text) == ["ADD", "CALL", "PUSH"])
    top.press("/", "p", "u", "q", "BSpace", "Enter")
    eventually(top.text, lambda text: names(text) == ["PUSH"] and "filter: pu\n" in text)
    top.press("Escape")
    eventually(top.text, lambda text: len(names(text)) == 3)


def test_pause_holds_the_screen_and_loses_nothing(top, toy):
    top.press("p")
    top.wait("PAUSED")
    toy.go("run 500")
    top.press("s")
    top.wait("by total", r"^PUSH .* 2,000 ")
    top.press("p")
    top.wait(r"^PUSH .* 3,000 ")


def test_switches_views_and_opens_stacks(top, toy):
    top.press("Tab")
    top.wait(" 0 calls in")
    toy.go("run 70")
    top.wait(r"^inner \(toy.src:20\) .* 70 ", r"^outer \(toy.src:10\) .* 70 ")
    top.press("Enter")
    top.wait("STACKS of inner")
    toy.go("run 30")
    top.wait(r" 30 100.0%  inner \(toy.src:20\)\n +outer \(toy.src:10\)")
    top.press("3")
    top.wait(" 0 side exits in")
    toy.go("deep 3 9")
    top.wait(r"^overflow: CALL .* 9 ")
    top.press("Enter")
    top.wait(r" 9 100.0%(\s+descend \(toy.src:31\)){3}\n\n")


def test_an_opcode_opens_to_its_functions(top, toy):
    top.press("Down", "Enter")
    top.wait("FUNCTIONS of ADD")
    toy.go("run 40")
    top.wait(r" 40 100.0%  inner")


def test_saves_a_recording_that_report_reads(top, tmp_path):
    top.press("w")
    path = tmp_path / re.search(r"saved (\S+)", top.wait("saved .*json"))[1]
    report = json.loads(vmscope("report", path, "--format", "json").stdout)
    assert totals(report["ops"]) == {"PUSH": 2000, "ADD": 1000, "CALL": 1000} and report["exact"]


def test_survives_any_size(top):
    for columns, rows in [(30, 10), (5, 2), (1, 1), (200, 50)]:
        top.tmux("resize-window", "-x", columns, "-y", rows)
        top.press("j", "k")
        if columns == 30:
            top.wait(r"^NAME +PER SECOND$", r"^PUSH +[\d,]+$")
    top.wait(r"^NAME {100,}PER SECOND.*HISTORY$", r"^PUSH .* 2,000\b")


def test_keeps_the_last_numbers_after_the_targets_exit(top, toy):
    toy.go("run 1")
    toy.send("end 3")
    top.wait("ENDED", r"^PUSH .* 2,002 ")
    top.press("2")
    top.wait("the target has ended", r"^PUSH .* 2,002 ")
    top.press("q")
    top.wait("status 0")


@pytest.mark.parametrize("how", ["q", "C-c", signal.SIGTERM, signal.SIGQUIT, signal.SIGABRT])
def test_restores_the_terminal(top, tmp_path, how):
    assert top.show("alternate_on") == "1"
    if isinstance(how, str):
        top.press(how)
    else:
        os.kill(top.pid(), how)
    top.wait("^before", "status 134" if how == signal.SIGABRT else "status 0")
    assert (top.show("alternate_on"), top.show("cursor_flag")) == ("0", "1")
    assert (tmp_path / "stty.after").read_text() == (tmp_path / "stty.before").read_text()


def test_hostile_names_stay_text(procs, tmp_path):
    target = procs.target([vm("named"), *HOSTILE])
    spelt = [re.escape(text) + r" \(toy.src" for text in HOSTILE.values()]
    with Terminal(tmp_path, target.pid, *QUICK, "--view", "functions", size=(140, 24)) as top:
        top.wait("nothing seen yet")
        target.go()
        top.wait("toy 1.0", *("^" + text for text in spelt))
        top.press("3")
        top.wait(" 0 side exits in")
        target.go()
        top.wait("^type: ADD")
        top.press("Enter")
        top.wait("toy 1.0", *spelt)
        assert "owned" not in top.show("pane_title")


def test_colour_honours_no_color(top, toy, tmp_path):
    assert COLOUR.search(top.text("-e"))
    (folder := tmp_path / "plain").mkdir()
    with Terminal(folder, toy.pid, *QUICK, env={"NO_COLOR": "1"}) as plain:
        plain.wait("nothing seen yet")
        toy.go("run 5")
        plain.wait("^PUSH")
        assert not COLOUR.search(plain.text("-e"))


def test_an_unmodified_vm_shows_only_what_it_offers(procs, tmp_path):
    target = procs.target(["/usr/bin/python3.11", "-uc", "print('ready')\nwhile True: pass"])
    with Terminal(tmp_path, target.pid, *QUICK) as top:
        assert "3 exits" not in top.wait("python 3.11", "source sample  estimate", "^JUMP_BACKWARD")
        top.press("3")
        top.wait(f"^PID {target.pid} ", "^JUMP_BACKWARD")


def test_threads_show_what_they_wait_for(procs, tmp_path):
    target = procs.target(["/usr/bin/python3.11", WORKLOADS / "waits" / "shares.py"])
    with Terminal(tmp_path, target.pid, *QUICK) as top:
        top.wait("python 3.11")
        top.press("5")
        top.wait(r"^idler \(thread \d+\): waiting for a lock", r"^MainThread .*: waiting for I/O")


def test_refuses_what_it_cannot_show(toy, tmp_path):
    piped = vmscope("top", "-p", toy.pid)
    assert piped.returncode == 1 and "needs a terminal" in piped.stderr
    launched = vmscope("top", "--", "true")
    assert launched.returncode == 2 and "launches nothing" in launched.stderr
    with Terminal(tmp_path, toy.pid, env={"TERM": "no-such"}) as top:
        top.wait("terminal type 'no-such' is unknown", "status 1")
