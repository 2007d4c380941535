"""`vmscope report` loses no input, counts none twice, opens all that it saves, and says what a
merge makes untrue."""
import gzip
import json
import os
import shutil
import subprocess

import pytest

from harness import PATIENCE, VMSCOPE, vmscope
from recordings import call, exits, recording, report, sample, save


def merged(*paths):
    return json.loads(report(*paths, "--format", "json"))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def folder(tmp_path):
    save(tmp_path, exits(), "a.json")
    save(tmp_path, exits(seconds=3), "b.json")
    (tmp_path / "series.json").write_text(json.dumps(exits()) * 2)
    (tmp_path / "soft.txt").symlink_to("a.json")
    os.link(tmp_path / "a.json", tmp_path / "hard.txt")
    return tmp_path


@pytest.mark.parametrize("words,cause", [
    ("report a.json --format folded -o a.json", "replace a.json"),
    ("report a.json -o soft.txt", "replace a.json"),
    ("report a.json -o hard.txt", "replace a.json"),
    ("report - --format svg -o a.json <a.json", "replace the file on standard input"),
    ("report b.json --diff a.json --format text -o ./a.json", "replace a.json"),
    ("report a.json b.json -o b.json", "replace b.json"),
    ("report series.json -o series.json", "replace series.json"),
    ("report a.json --format json >>a.json", "be added to a.json"),
    ("report a.json --format json -o /dev/fd/3 3>>a.json", "be added to a.json"),
    ("report a.json b.json ./a.json", "counted twice"),
    ("report soft.txt hard.txt", "counted twice"),
    ("report - a.json <a.json", "counted twice"),
    ("report b.json --diff a.json --diff soft.txt", "counted twice"),
    ("info a.json -o soft.txt", "replace a.json"),
    ("stacks --jitdump a.json -o a.json -- true", "replace a.json"),
    ("trace --jitdump a.json -o a.json -- true", "replace a.json")])
def test_no_input_is_lost_or_counted_twice(folder, words, cause):
    before = contents(folder)
    done = subprocess.run(["sh", "-c", f'"$0" {words}', VMSCOPE], cwd=folder, text=True,
                          capture_output=True, timeout=PATIENCE)
    assert done.returncode != 0 and cause in done.stderr
    assert contents(folder) == before


def test_one_recording_may_be_rewritten_in_place(folder):
    report(folder / "a.json", "-o", folder / "a.json")
    assert json.loads((folder / "a.json").read_text())["exits"] == exits()["exits"]


def test_a_copy_among_the_inputs_is_pointed_out(tmp_path):
    first, other = (save(tmp_path, exits(start_unix_ns=start), str(start)) for start in (5, 6))
    assert merged(other, first)["warnings"] == [] and merged(other, first)["start_unix_ns"] == 5
    warning, = merged(first, other, shutil.copy(first, tmp_path / "copy"))["warnings"]
    assert "copy" in warning and "counted twice" in warning


def test_what_was_saved_opens_at_any_size(tmp_path):
    """One row of 4,096 frames is 20 MB, and a series of them over 1,024 MB."""
    path = save(tmp_path, recording("stacks", [sample(1, "f" * 5000)]))
    saved = report(path, "--format", "json").encode()
    frame = saved[saved.index(b'{"name"'):saved.index(b'], "truncated"')]
    saved = saved.replace(frame, b", ".join([frame] * 4096))
    (tmp_path / "large.gz").write_bytes(gzip.compress(saved, 1) * 53)
    assert len(saved) * 53 > 1024 << 20
    assert report(tmp_path / "large.gz", "--format", "counts") == "f" * 5000 + ": 53\n"


def test_a_merge_of_more_causes_than_a_file_may_hold_opens_again(tmp_path):
    parts = [save(tmp_path, exits(cuts={f"{part}{number}": 1 for number in range(900)}), part)
             for part in "ab"]
    report(*parts, "-o", tmp_path / "sum.json")
    assert sum(merged(tmp_path / "sum.json")["cuts"].values()) == 1800


@pytest.mark.parametrize("parts", [
    [exits(seconds=9e9)] * 2, [recording("stacks", [sample(1, "\x7f" * (3 << 20))])]],
    ids=["centuries", "long-name"])
def test_what_could_not_be_opened_again_is_not_saved(tmp_path, parts):
    paths = [save(tmp_path, part, str(number)) for number, part in enumerate(parts)]
    done = vmscope("report", *paths, "-o", tmp_path / "sum.json")
    assert done.returncode == 1 and not (tmp_path / "sum.json").exists()


def test_a_series_that_began_before_there_was_a_vm_opens(tmp_path):
    sampled = recording("ops", [{"name": "ADD", "count": 4}], unit="samples", source="sample")
    (tmp_path / "series").write_text(
        json.dumps(recording("ops", [], target={"pid": 7})) + json.dumps(sampled))
    whole = merged(tmp_path / "series")
    assert (whole["unit"], whole["events"], whole["target"]["vm"]) == ("samples", 4, "ruby")
    assert whole["warnings"] == []


@pytest.mark.parametrize("rows", [
    [call("f", 2 ** 63, 1, 1)], [call("f", 1, 2 ** 63, 1)], [call("f", 1, 1, 2 ** 63)],
    [call("f", 2 ** 62, 1, 1), call("g", 2 ** 62, 1, 1)]], ids=["count", "total", "self", "sum"])
def test_a_sum_that_overflows_is_not_exact(tmp_path, rows):
    paths = [save(tmp_path, recording("calls", rows), name) for name in "ab"]
    assert merged(paths[0])["exact"]
    whole = merged(*paths)
    assert not whole["exact"] and "saturated" in whole["warnings"][0]


def test_a_merge_of_unlike_coverage_says_so(tmp_path):
    full, most, little = (save(tmp_path, exits(covered_seconds=seconds), str(seconds))
                          for seconds in (2, 1.9, 0.02))
    assert merged(full, most)["warnings"] == []
    warning, = merged(full, most, little)["warnings"]
    assert "coverage, from 1.0% to 100.0%" in warning


def test_one_unverified_build_marks_a_merge(tmp_path):
    known, unknown = (save(tmp_path, exits(target={"verified": verified}), str(verified))
                      for verified in (True, False))
    assert merged(known)["target"]["verified"] and "unverified" not in report(known)
    assert merged(known, unknown)["target"]["verified"] is False
    assert "unverified build" in report(known, unknown)


def test_a_report_whose_events_are_all_left_out_does_not_say_that_there_were_none(tmp_path):
    text = report(save(tmp_path, recording("stacks", [], cuts={"no_guest_frame": 1200})))
    assert "All 1,200 samples that were seen are left out" in text
    assert "1,200 samples: the thread was running no ruby code" in text
