"""`vmscope report`: reading, merging and comparing recordings, and writing files safely."""
import gzip
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harness import PATIENCE, VMSCOPE, totals, vmscope
from recordings import call, exits, many_stacks, recording, report, sample, save, side_exit, stack

CLEAN = json.dumps(exits(warnings=["café"])).encode()


def refusal(*args, status=1):
    done = vmscope("report", *args)
    assert (done.returncode, done.stdout) == (status, "")
    return done.stderr


def changed(**fields):
    return json.dumps({**exits(), **fields}).encode()


RESAVED = {
    "gzipped": gzip.compress(CLEAN),
    "crlf": json.dumps(json.loads(CLEAN), indent="\t").replace("\n", "\r\n").encode() + b"\r\n\r\n",
    "sorted": json.dumps(json.loads(CLEAN), sort_keys=True, ensure_ascii=False).encode(),
    "reversed": json.dumps(dict(reversed(json.loads(CLEAN).items()))).encode(),
    "byte-order-mark": b"\xef\xbb\xbf" + CLEAN,
    "doubles": json.dumps(json.loads(CLEAN, parse_int=float)).encode(),
    "unknown-keys": json.dumps({"note": {"by": ["me"]}, **json.loads(CLEAN)}).encode(),
}

BAD = {
    "empty": (b"\n", "is empty"),
    "cut": (CLEAN[:-40], "cut short"),
    "cut-gzip": (gzip.compress(CLEAN)[:-4], "cut short"),
    "damaged-gzip": (gzip.compress(CLEAN)[:-8] + bytes(8), "damaged"),
    "newer": (changed(format=2), "newer"),
    "newer-with-other-rows": (b'{"exits": [[1]], "format": 2}', "newer"),
    "deep": (b'{"target": ' + b"[" * 100000, "nested too deeply"),
    "huge-text": (b'{"warnings": ["' + b"x" * (17 << 20) + b'"]}', "too large"),
    "huge-list": (b'{"exits": [{"stack": [' + b"1," * 10 ** 6, "too large"),
    "text": (b"opt_plus: 9\n", "not a recording"),
    "other-json": (b'{"name": "x"}', "not a recording"),
    "rubbish-after": (CLEAN + b"\nx", "line 2"),
    "syntax": (b'{"format": 1,\n\n"command": exits}', "line 3: not valid JSON"),
    "negative": (changed(exits=[{"count": -1}]), '"count" must be a number'),
    "fraction": (changed(exits=[{"count": 1.5}]), '"count" must be a whole'),
    "no-seconds": (changed(seconds=None), '"seconds" is missing'),
    "no-count": (changed(exits=[{"op": "x"}]), '"count" is missing'),
    "bad-frame": (changed(exits=[{"count": 1, "stack": [3]}]), '"stack" must'),
    "rows-not-a-list": (changed(exits={}), '"exits" must be a list'),
    "other-rows": (changed(command="ops"), '"ops" is missing'),
    "rows-twice": (CLEAN[:-1] + b', "exits": []}', "twice"),
}


@pytest.mark.parametrize("variant", RESAVED)
def test_a_recording_saved_again_reads_the_same(tmp_path, variant):
    (tmp_path / "clean").write_bytes(CLEAN)
    (tmp_path / "again").write_bytes(RESAVED[variant])
    assert report(tmp_path / "again", "--format", "json") == report(
        tmp_path / "clean", "--format", "json")


@pytest.mark.parametrize("case", BAD)
def test_a_bad_recording_is_refused_by_cause_and_the_old_report_stays(tmp_path, case):
    content, cause = BAD[case]
    (tmp_path / "bad.json").write_bytes(content)
    (tmp_path / "out").write_text("old")
    message = refusal(tmp_path / "bad.json", "-o", tmp_path / "out")
    assert cause in message and "bad.json" in message
    assert (tmp_path / "out").read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["bad.json", "out"]


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with open(tmp_path / "huge.json", "wb") as sparse:
        sparse.truncate(2 << 30)
    assert "too large" in refusal(tmp_path / "huge.json")


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    assert "No such file" in refusal(tmp_path / "none.json")
    assert "Is a directory" in refusal(tmp_path)


def test_merging_adds_counts_times_and_losses(tmp_path):
    other = recording("exits", [side_exit("opt_plus", 5, "main", ("total", 3))], lost=3,
                      exact=False, target={"pid": 8, "vm": "ruby", "version": "3.4.1"})
    merged = json.loads(report(save(tmp_path, exits()), save(tmp_path, other, "b"),
                               "--format", "json"))
    assert [row["count"] for row in merged["exits"]] == [600, 250, 105, 50]
    assert (merged["seconds"], merged["lost"], merged["exact"]) == (4, 3, False)
    assert [merged["target"][key] for key in ("pid", "vm", "version")] == [None, "ruby", None]


def test_merging_keeps_calls_that_have_no_paths(tmp_path):
    with_paths = recording("calls", [call("a", 1, 7, 7)], paths=[{**sample(1, "a"), "self_ns": 7}])
    flat = recording("calls", [call("b", 1, 9, 9)])
    assert report(save(tmp_path, with_paths), save(tmp_path, flat, "b"),
                  "--format", "folded") == "[truncated];b 9\na 7\n"


def test_a_series_on_standard_input_is_summed():
    done = vmscope("report", "-", "--format", "json", input=(CLEAN.decode() + "\n") * 3)
    assert totals(json.loads(done.stdout)["exits"], "op")["send"] == 750


@pytest.mark.parametrize("flag", [[], ["--diff"]])
def test_different_commands_or_units_do_not_mix(tmp_path, flag):
    ops = save(tmp_path, recording("ops", []), "ops.json")
    assert "`ops`, and" in refusal(ops, *flag, save(tmp_path, exits()))
    assert "different units" in refusal(
        ops, *flag, save(tmp_path, recording("ops", [], unit="samples")))
    assert "--pairs" in refusal(ops, *flag, save(tmp_path, recording("ops", [], pairs=True)))


def test_diff_compares_shares_whatever_the_length_and_the_lines(tmp_path):
    base = save(tmp_path, recording("calls", [
        call("same", 1, 50, 50), call("less", 1, 40, 40), call("gone", 1, 10, 10)]), "base")
    now = save(tmp_path, recording("calls", [
        call("same", 1, 500, 500, line=9), call("less", 1, 100, 100), call("new", 1, 400, 400)]))
    text = report(now, "--diff", base)
    rows = [line.split() for line in text.splitlines() if "fib.lua" in line and "%" in line]
    assert [row[:3] + [row[-2]] for row in rows] == [["+40.00", "0.0%", "40.0%", "new"],
                                                     ["-30.00", "40.0%", "10.0%", "less"],
                                                     ["-10.00", "10.0%", "0.0%", "gone"]]
    assert "No share changed" in report(now, "--diff", now)
    assert "text, svg or html" in refusal(now, "--diff", base, "--format", "pprof", status=2)


def test_a_capture_is_found_by_id_or_said_to_be_evicted(tmp_path):
    recent = [{"id": id, "time_ns": 1500000000, "tid": 9, "op": "send",
               "stack": stack("main", (f"f{id}", id))} for id in (41, 42)]
    path = save(tmp_path, exits(recent=recent))
    assert report(path, "--id", 42) == (
        "id 42 at 1.500000 s, thread 9  send\n      f42 (cart.rb:42)\n      main (cart.rb:1)\n")
    assert "evicted" in refusal(path, "--id", 40)
    assert "never taken" in refusal(path, "--id", 43)
    assert "--last" in refusal(save(tmp_path, exits()), "--id", 1)


def test_captures_are_kept_through_a_series_but_not_across_files(tmp_path):
    first, second = (exits(recent=[{"id": id, "stack": stack(f"f{id}")}]) for id in (1, 2))
    (tmp_path / "series").write_text(f"{json.dumps(first)}\n{json.dumps(second)}\n")
    assert all(f"f{id}" in report(tmp_path / "series", "--id", id) for id in (1, 2))
    assert "recent" not in json.loads(
        report(save(tmp_path, first), save(tmp_path, second, "b"), "--format", "json"))


def test_a_traced_recording_reads_back_as_it_was(procs, tmp_path):
    busy = "import time\nwhile time.process_time() < 0.3: sum(range(999))"
    traced, _ = procs.launch("stacks", [sys.executable, "-c", busy])
    again = json.loads(report(save(tmp_path, traced), "--format", "json"))
    for ratio in ("coverage", "overhead"):
        assert again.pop(ratio) == pytest.approx(traced.pop(ratio), abs=1e-6)
    assert again == traced and traced["stacks"]


def test_report_needs_no_rights():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        done = subprocess.run([shutil.copy(VMSCOPE, folder), "report", save(Path(folder), exits())],
                              capture_output=True, user=65534 if os.geteuid() == 0 else None)
    assert done.returncode == 0 and b"opt_plus" in done.stdout


def test_output_replaces_the_file_behind_a_link_and_keeps_its_mode(tmp_path):
    path, real, link = save(tmp_path, exits()), tmp_path / "real", tmp_path / "link.json.gz"
    real.touch(0o600)
    link.symlink_to(real)
    report(path, "-o", link)
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o600
    assert json.loads(gzip.decompress(real.read_bytes()))["exits"] == exits()["exits"]


def test_a_failed_write_is_an_error_and_leaves_the_old_file(tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    path, output = save(tmp_path, exits()), tmp_path / "out.html"
    output.write_text("old")
    done = vmscope("report", path, "-o", output, preexec_fn=limit_file_size)
    assert done.returncode == 1 and "File too large" in done.stderr
    assert output.read_text() == "old"
    assert "cannot write" in refusal(path, "-o", tmp_path / "no" / "such.txt")


def test_a_reader_that_leaves_early_ends_the_report_quietly(tmp_path):
    with subprocess.Popen([VMSCOPE, "report", save(tmp_path, many_stacks(2000)), "--format=json"],
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.read(1) == b"{"
        process.stdout.close()
        assert process.wait(PATIENCE) == 0
        assert all(line.startswith(b"vmscope: note: ") for line in process.stderr)


def test_a_format_with_no_place_for_caveats_has_them_on_stderr(tmp_path):
    path = save(tmp_path, recording("stacks", [sample(3, "main")], warnings=["careful"],
                                    cuts={"no_guest_frame": 7}))
    notes = vmscope("report", path, "--format", "folded").stderr
    assert notes.splitlines() == [
        "vmscope: note: careful",
        "vmscope: note: cut 7 samples: the thread was running no ruby code"]
    for format in "text", "svg", "html":
        done = vmscope("report", path, "--format", format, "-o", tmp_path / "out")
        assert done.stderr == "" and (tmp_path / "out").read_text().count("careful") == 1


@pytest.mark.parametrize("spell,kept", [(str, 8), (lambda number: chr(0x4e00 + number), 999)])
def test_a_recording_with_a_warning_for_each_of_many_workers_opens_again(tmp_path, spell, kept):
    series = tmp_path / "series.json"
    series.write_text("".join(json.dumps(recording(
        "stacks", [sample(1, "main")], warnings=[f"worker {spell(number)} was not traced"]))
        for number in range(1100)))
    assert vmscope("report", series, "-o", tmp_path / "whole.json").returncode == 0
    whole = json.loads(vmscope("report", tmp_path / "whole.json", "--format", "json").stdout)
    assert whole["events"] == 1100
    assert whole["warnings"] == [*(f"worker {spell(number)} was not traced"
                                   for number in range(kept)),
                                 "more warnings like these are left out"]
