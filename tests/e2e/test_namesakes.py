"""Different functions of one name stay apart in every format, and one function stays one across
recordings. With `--diff`: amounts, shares, and what is only chance."""
import json
import re
import sys

import pytest

from readers import decode_pprof, folded, run, table
from recordings import recording, report, save


def leaf(count, name, file="a.py", first_line=None, line=50, **more):
    return {"count": count, "stack": [{"name": name, "file": file, "line": line, **more}],
            **({"first_lines": [first_line]} if first_line else {})}


def stacks(*rows, **fields):
    return recording("stacks", list(rows), **fields)


NAMESAKES = stacks(
    leaf(1, "run", "a.py", 1), leaf(2, "run", "b.py", 1), leaf(4, "<lambda>", first_line=7),
    leaf(8, "<lambda>", first_line=9), leaf(16, "add", variant="(int)"),
    leaf(32, "add", variant="(long)"), leaf(64, "one", first_line=3, line=4),
    leaf(128, "one", first_line=3, line=5))
NAMES = {"run (a.py)": 1, "run (b.py)": 2, "<lambda> (a.py:7)": 4, "<lambda> (a.py:9)": 8,
         "add(int)": 16, "add(long)": 32, "one": 192}


def test_formats_of_bare_names_add_only_what_tells_namesakes_apart(tmp_path):
    path = save(tmp_path, NAMESAKES)
    assert folded(report(path, "--format", "folded")) == NAMES
    assert folded(report(path, "--format", "counts").replace(": ", " ")) == NAMES
    report(path, "-o", tmp_path / "out.dump")
    rows = re.findall(r"%\) +(\d+) .*%\) +(.*)", run("stackprof", tmp_path / "out.dump"))
    assert {name: int(count) for count, name in rows} == NAMES
    report(path, "-o", tmp_path / "out.pprof")
    profile = decode_pprof(tmp_path / "out.pprof")
    assert sorted(profile["string_table"][function["name"][0]]
                  for function in profile["function"]) == sorted(NAMES)


def test_the_other_formats_have_an_entry_for_each(tmp_path):
    path, counts = save(tmp_path, NAMESAKES), sorted(NAMES.values())
    assert sorted(int(row[0]) for row in table(report(path), "By function")) == counts
    titles = re.findall(r"<title>(.*?): (\d+), ", report(path, "--format", "svg"))
    assert sorted(map(int, dict(titles).values())) == counts
    frames = json.loads(report(path, "--format", "speedscope"))["shared"]["frames"]
    assert len(set(map(str, frames))) == len(frames) == len(NAMES)
    report(path, "-o", tmp_path / "again.json")
    assert folded(report(tmp_path / "again.json", "--format", "folded")) == NAMES


def test_names_that_folded_cannot_tell_apart_are_numbered(tmp_path):
    path = save(tmp_path, stacks(leaf(1, "a;b"), leaf(2, "a:b")))
    assert folded(report(path, "--format", "folded")) == {"a:b (a.py)": 1, "a:b (a.py) #2": 2}


def test_an_old_recording_merges_with_a_new_one_of_the_same_function(tmp_path):
    old, new = stacks(leaf(1, "f")), stacks(leaf(2, "f", first_line=3))
    assert report(save(tmp_path, old, "old"), save(tmp_path, new), "--format", "folded") == "f 3\n"


def test_two_lambdas_of_a_real_program_stay_apart_through_a_merge(procs, tmp_path):
    (tmp_path / "two.py").write_text("one = lambda: 1\ntwo = lambda: 2\none(), two(), two()\n")
    runs = [save(tmp_path, procs.launch("calls", ["/usr/bin/python3.11", "-S", "two.py"])[0], name)
            for name in "ab"]
    counts = folded(report(*runs, "--format", "counts").replace(": ", " "))
    assert [counts[f"<lambda> column 15 ({tmp_path}/two.py:{line})"] for line in (1, 2)] == [2, 4]


def test_two_sampled_lambdas_stay_apart(procs, tmp_path):
    busy = "lambda: [0 for _ in range(10 ** 6)]"
    (tmp_path / "two.py").write_text(f"one = {busy}\ntwo = {busy}\none(), two()\n")
    traced, _ = procs.launch("stacks", [sys.executable, "-S", "two.py"], "--rate", 999)
    text = report(save(tmp_path, traced), "--format", "folded")
    assert set(re.findall(r"<lambda> column \d+ \(.*?two.py:(\d)\)", text)) == {"1", "2"}


def diff(tmp_path, base, now):
    return report(save(tmp_path, now), "--diff", save(tmp_path, base, "base"))


@pytest.mark.parametrize("lines,changes", [
    ((17, 19), [["+300", "100", "400", "f", "a.py:19"]]),
    ((7, 9), [["+300", "100", "400", "f", "a.py:9"]]),
    ((7, 30), [["+400", "0", "400", "f", "a.py:30"], ["-100", "100", "0", "f", "a.py:9"]])],
    ids=["edited", "same", "another"])
def test_a_diff_pairs_namesakes_across_an_edit(tmp_path, lines, changes):
    base = stacks(leaf(900, "f", first_line=7), leaf(100, "f", first_line=9))
    now = stacks(leaf(900, "f", first_line=lines[0]), leaf(400, "f", first_line=lines[1]))
    assert table(diff(tmp_path, base, now), "Changed most") == changes


def test_a_diff_shows_what_got_slower_and_leaves_out_stray_samples(tmp_path):
    text = diff(tmp_path, stacks(leaf(90, "loop")),
                stacks(leaf(268, "loop"), leaf(1, "stray"), leaf(1, "other")))
    assert table(text, "Changed most") == [["+178", "90", "268", "loop", "a.py"]]
    assert "from 90 to 270 samples (3 times as much)" in text
    assert "Shrank" not in text and "stray" not in text


def test_a_diff_of_different_rates_compares_time(tmp_path):
    text = diff(tmp_path, stacks(leaf(100, "f"), rate=100), stacks(leaf(1000, "f"), rate=1000))
    assert "No share changed, and no amount" in text and "scaled to the same rate" in text
