"""What a report says to a person: causes in words, short paths, rates, and changes."""
import json
import re

import pytest

from harness import ROOT, vmscope
from readers import table
from recordings import call, exits, recording, report, sample, save

CAUSES = re.findall(r"`([a-z]+_[a-z_]+)`",
                    (ROOT / "docs" / "commands.md").read_text().split("| Cause |", 1)[1])


@pytest.mark.parametrize("format", ["text", "svg", "html", "folded"])
def test_no_cause_is_shown_by_its_key(tmp_path, format):
    causes = dict.fromkeys([*CAUSES, "from_the_future"], 2)
    done = vmscope("report", save(tmp_path, exits(losses=causes, cuts=causes)), "--format", format)
    said = done.stdout + done.stderr
    assert "no_guest_frame" in causes and "2 exits: from the future" in said
    assert [cause for cause in causes if cause in said] == []


def test_text_keeps_of_a_path_what_tells_it_apart_and_json_keeps_all(tmp_path):
    tails = {"/srv/app/models/user.py": "models/user.py", "/srv/app/views/user.py": "views/user.py",
             "/srv/app/superuser.py": "superuser.py", "/lib/json/__init__.py": "json/__init__.py",
             "/a/b.py": "/a/b.py", "/y/x/a/b.py": "x/a/b.py", "<eval a/c>": "<eval a/c>"}
    path = save(tmp_path, recording("stacks", [
        {"count": 9 - number, "stack": [{"name": "f", "file": file, "line": 3}]}
        for number, file in enumerate(tails)]))
    text = report(path)
    assert [row[-1] for row in table(text, "By function")] == list(tails.values())
    assert "f (models/user.py:3)" in text and "/srv" not in text
    assert all(file in report(path, "--format", "json") for file in tails)


def governed(load, windows=100, **fields):
    """1,000 exits in 10 s, of which 1 s was covered; in that, `load` of the time was in probes."""
    loads = {"count": windows, "load_sum": windows * load, "load_squares": windows * load ** 2}
    return exits(exact=False, seconds=10, covered_seconds=1, overhead=load / 10, windows=loads,
                 **fields)


def test_a_light_load_gives_a_range_from_no_cost_to_twice_the_measured(tmp_path):
    path = save(tmp_path, governed(0.25))
    rate = json.loads(report(path, "--format", "json"))["per_second"]
    assert rate["at_least"] == pytest.approx(1000, rel=1e-3)
    assert rate["at_most"] == pytest.approx((1000 + 9 * 2000) / 10, rel=1e-3)
    assert re.search(r"true rate: +about 1,400 a second \(1,000 to 1,900\)", report(path))


@pytest.mark.parametrize("document", [
    governed(0.9), governed(0.25, windows=3), governed(0.25, lost=5),
    exits(exact=False, seconds=10, covered_seconds=1)], ids=["heavy", "brief", "lossy", "old"])
def test_any_other_governed_count_is_a_lower_bound(tmp_path, document):
    path = save(tmp_path, document)
    assert json.loads(report(path, "--format", "json"))["per_second"] == {
        "at_least": 1000, "estimate": None, "at_most": None}
    assert "at least 1,000 a second" in report(path)


def diff(tmp_path, base, now):
    return report(save(tmp_path, now), "--diff", save(tmp_path, base, "base"))


def test_a_diff_of_samples_gives_time_and_warns_once(tmp_path):
    base, now = (recording("stacks", [sample(count, "loop")], rate=100, warnings=["careful"])
                 for count in (90, 268))
    text = diff(tmp_path, base, now)
    assert table(text, "Changed most") == [["+178", "90", "268", "+1.78 s", "loop", "cart.rb"]]
    assert "900 ms to 2.68 s of CPU time" in text and text.count("careful") == 1


def test_a_diff_of_calls_compares_their_number_too(tmp_path):
    text = diff(tmp_path, recording("calls", [call("f", 10, 5000, 5000)]),
                recording("calls", [call("f", 70, 5000, 5000)]))
    assert table(text, "Called more") == [["+60", "10", "70", "f", "fib.lua:1"]]
    assert "Calls went from 10 to 70." in text and "Changed most" not in text


def test_a_diff_does_not_compare_amounts_that_the_budget_decided(tmp_path):
    now = governed(0.9)
    now["exits"] = [{**row, "count": 3 * row["count"]} for row in now["exits"]]
    text = diff(tmp_path, governed(0.9), now)
    assert "from at least 1,000 a second to at least 3,000" in text and "Changed" not in text
