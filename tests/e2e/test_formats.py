"""Each output format, from made-up recordings, read back by another program where there is one."""
import gzip
import json
import os
import pty
import re
import subprocess
import sys
import termios
import time
import unicodedata
from xml.etree import ElementTree

import pytest

from harness import VMSCOPE, vmscope
from readers import decode_pprof, folded, run, table
from recordings import HOSTILE, call, exits, recording, report, sample, save, side_exit, stack

FORMATS = ["text", "counts", "json", "folded", "svg", "html", "pprof", "speedscope", "stackprof"]
SVG = "{http://www.w3.org/2000/svg}"
FOLDED_EXITS = {"main;checkout;total;opt_plus": 600, "main;walk;walk;walk;send": 250,
                "main;total;opt_plus": 100, "[truncated];tax;getivar": 50}


@pytest.fixture
def render(tmp_path):
    return lambda document, format: report(save(tmp_path, document), "--format", format)


def hostile(command):
    rows = {"ops": lambda name: {"name": name, "count": 1, "function": name, "file": name},
            "calls": lambda name: call(name, 1, 5, 5, file=name),
            "exits": lambda name: {**side_exit(name, 1, name, reason=name), "native": name},
            "stacks": lambda name: sample(1, name)}[command]
    everything = " ".join(HOSTILE[:-1])
    return recording(command, list(map(rows, HOSTILE)), warnings=HOSTILE, cuts={everything: 1},
                     target={"vm": everything, "version": everything})


def on_terminal(path, columns, **env):
    leader, follower = pty.openpty()
    termios.tcsetwinsize(follower, (24, columns))
    with subprocess.Popen([VMSCOPE, "report", path], stdout=follower,
                          env={"TERM": "xterm", **env}):
        os.close(follower)
        text = b""
        try:
            while chunk := os.read(leader, 4096):
                text += chunk
        except OSError:  # how a terminal says that its other end has closed
            os.close(leader)
    return text.decode().replace("\r", "")


def test_json_keeps_every_field(render):
    rows = [{**side_exit("send", 2 ** 64 - 2, "main", reason="guard"), "native": "jit", "pid": 8}]
    original = recording(
        "exits", rows, exact=False, lost=5, covered_seconds=0.5, overhead=0.04, rate=99,
        losses={"map_full": 5}, cuts={"depth": 2}, tracer_peak_bytes=9000, warnings=["careful"],
        recent=[{"id": 4, "time_ns": 9, "tid": 8, "reason": None, "op": "send",
                 "stack": stack("main"), "truncated": True}])
    saved = json.loads(render(original, "json"))
    assert list(saved)[-1] == "exits"
    assert saved["target"].pop("ended") is False
    assert saved.pop("per_second")["at_least"] == pytest.approx(2 ** 64 / 0.5)
    assert saved == {**original, "coverage": 0.25, "events": 2 ** 64 - 2}


def test_counts_has_one_line_for_each_name_largest_first(render):
    rows = [{"name": "ADD", "count": 5, "pid": 1}, {"name": "MOVE", "count": 7, "pid": 1},
            {"name": "ADD", "count": 4, "pid": 2}]
    assert render(recording("ops", rows), "counts") == "ADD: 9\nMOVE: 7\n"
    assert table(render(recording("ops", rows), "text"), "By process") == [
        ["12", "75.0%", "1"], ["4", "25.0%", "2"]]


def test_folded_ends_in_the_exit_and_marks_a_cut_stack(render):
    assert folded(render(exits(), "folded")) == FOLDED_EXITS


def test_folded_calls_weigh_self_time_along_paths_if_there_are_any(render):
    rows = [call("fib", 9, 70, 70), call("main", 1, 100, 30)]
    paths = [{**sample(1, "main"), "self_ns": 30}, {**sample(9, "main", "fib"), "self_ns": 70}]
    assert folded(render(recording("calls", rows), "folded")) == {"fib": 70, "main": 30}
    assert folded(render(recording("calls", rows, paths=paths), "folded")) == {
        "main": 30, "main;fib": 70}


def test_text_of_exits_goes_from_opcode_to_line_to_stack(render):
    text = render(exits(), "text")
    assert table(text, "By opcode")[0] == ["700", "70.0%", "opt_plus"]
    assert table(text, "By source line")[:2] == [["700", "70.0%", "opt_plus", "total", "cart.rb:3"],
                                                 ["250", "25.0%", "send", "walk", "cart.rb:21"]]
    assert "600 exits (60.0%)  opt_plus\n      total (cart.rb:3)\n      checkout" in text
    assert text.index("By opcode") < text.index("By source line") < text.index("Commonest")


def test_text_counts_a_recursive_function_once_for_each_sample(render):
    rows = [sample(3, "main", "walk", "walk", "leaf"), sample(1, "main", "walk")]
    assert [row[:4] for row in table(render(recording("stacks", rows), "text"), "By function")] == [
        ["3", "75.0%", "75.0%", "leaf"], ["1", "25.0%", "100.0%", "walk"],
        ["0", "0.0%", "100.0%", "main"]]


def test_text_shows_how_much_of_each_function_is_specialized(render):
    rows = [{"name": "BINARY_OP_ADD_INT", "count": 30, "function": "f", "tier": "specialized"},
            {"name": "BINARY_OP", "count": 10, "function": "f", "tier": "generic"}]
    assert table(render(recording("ops", rows), "text"), "Specialized") == [
        ["40", "100.0%", "75.0%", "25.0%", "f"]]


def test_the_footer_says_how_far_to_trust_an_estimate(render):
    text = render(exits(exact=False, covered_seconds=0.5, overhead=0.04, lost=1200,
                        losses={"map_full": 1200}, cuts={"depth": 50}, tracer_peak_bytes=9e6,
                        target={"exit_code": 3, "peak_rss_bytes": 15e6}), "text")
    for expected in ["estimate, from 1,000 exits seen, covering 25.0%", "4.0% of the time",
                     "1,200 exits: new stacks came faster", "50 exits: the stack was too deep",
                     "target 15.0 MB, tracer 9.00 MB"]:
        assert expected in text
    assert re.search(r"exit code: +3\n", text)


@pytest.mark.parametrize("format", ["text", "svg", "html", "speedscope"])
def test_sampled_opcodes_say_that_they_measure_time(render, format):
    document = recording("ops", [{"name": "ADD", "count": 5}], unit="samples", exact=False)
    assert "time, not executions" in render(document, format)


def test_tables_fit_a_terminal_and_honour_no_color(tmp_path):
    path = save(tmp_path, recording("calls", [call(name, 1, 5, 5, file=name) for name in HOSTILE]))
    assert "\x1b[1m" in on_terminal(path, 70)
    plain = on_terminal(path, 70, NO_COLOR="1")
    assert "\x1b" not in plain and "…" in plain
    for line in plain.splitlines():
        assert sum(1 + (unicodedata.east_asian_width(c) == "W") for c in line) <= 70


@pytest.mark.parametrize("name", ["out.pprof", "out.pb.gz"])
def test_pprof_decodes_to_the_same_stacks(tmp_path, name):
    report(save(tmp_path, exits()), "-o", tmp_path / name)
    profile = decode_pprof(tmp_path / name)
    strings = profile["string_table"]
    names = {function["id"][0]: strings[function["name"][0]] for function in profile["function"]}
    places = {place["id"][0]: names[place["line"][0]["function_id"][0]]
              for place in profile["location"]}
    assert strings[0] == "" and strings[profile["sample_type"][0]["type"][0]] == "exits"
    assert profile["duration_nanos"] == [2 * 10 ** 9]
    assert {";".join(places[id] for id in reversed(sample["location_id"])): sample["value"][0]
            for sample in profile["sample"]} == FOLDED_EXITS


def test_pprof_turns_samples_into_cpu_time(tmp_path):
    report(save(tmp_path, recording("stacks", [sample(3, "f")], rate=100)), "-o", tmp_path / "a.pb")
    assert decode_pprof(tmp_path / "a.pb")["sample"][0]["value"] == [3, 30_000_000]


def test_pprof_has_the_time_at_which_tracing_began(tmp_path):
    before = time.time_ns()
    done = vmscope("stacks", "-o", tmp_path / "a.pb", "--", sys.executable, "-Sc", "pass")
    assert done.returncode == 0, done.stderr
    assert before <= decode_pprof(tmp_path / "a.pb")["time_nanos"][0] <= time.time_ns()


def test_speedscope_holds_the_same_stacks(tmp_path):
    report(save(tmp_path, exits()), "-o", tmp_path / "out.speedscope.json")
    document = json.loads((tmp_path / "out.speedscope.json").read_text())
    frames, (profile,) = document["shared"]["frames"], document["profiles"]
    assert (profile["type"], profile["endValue"]) == ("sampled", 1000)
    assert {";".join(frames[i]["name"] for i in path): weight
            for path, weight in zip(profile["samples"], profile["weights"])} == FOLDED_EXITS


def test_svg_needs_no_script_to_show_the_shares(render):
    boxes = ElementTree.fromstring(render(exits(), "svg").encode()).iterfind(f".//{SVG}svg[@width]")
    widths = {box.findtext(f"{SVG}title"): box.get("width") for box in boxes}
    assert widths["main (cart.rb): 950, 95.0%"] == "95.000%"
    assert widths["send (cart.rb:21): 250, 25.0%"] == "25.000%"


def test_stackprof_reads_the_dump(tmp_path):
    dump = tmp_path / "exits.dump"
    (tmp_path / "cart.rb").write_text("# 1\n# 2\na + b\n" + "#\n" * 30)
    report(save(tmp_path, exits(lost=250)), "-o", dump)
    text = run("stackprof", "--text", dump)
    assert "Samples: 1000 (20.00% miss rate)" in text
    rows = re.findall(r"(\d+) +\(.*?\) +(\d+) +\(.*?\) +(\S+)", text)
    assert rows[0] == ("700", "700", "opt_plus") and ("250", "0", "walk") in rows
    method = run("stackprof", dump, "--method", "total", cwd=tmp_path)
    assert re.search(r"600 +\( *85.7%\) +checkout", method)
    assert re.search(r"700 .*\| +3 +\| a \+ b", method)
    assert "opt_plus : nonexistent.def" in run("stackprof", "--d3-flamegraph", dump)
    assert folded(run("stackprof", "--stackcollapse", dump)) == FOLDED_EXITS


def test_ruby_loads_counts_of_every_size_and_names_as_utf8(tmp_path):
    counts = [0, 1, 122, 123, 255, 256, 65536, 2 ** 24, 2 ** 30 - 1, 2 ** 30, 2 ** 32, 2 ** 63]
    rows = [sample(count, (f"é{count}", 7)) for count in counts]
    report(save(tmp_path, recording("stacks", rows)), "-o", tmp_path / "out.dump")
    dump = json.loads(run("ruby", "-rjson", "-e", "puts Marshal.load(STDIN).to_json",
                          input=(tmp_path / "out.dump").read_bytes()))
    assert {frame["name"]: frame["lines"] for frame in dump["frames"].values()} == {
        f"é{count}": {"7": [count, count]} for count in counts}
    assert dump["lines"] == [value for count in counts for value in (1, 7, count)]


@pytest.mark.parametrize("command", ["ops", "calls", "exits", "stacks"])
def test_hostile_names_stay_text(render, tmp_path, command):
    document = hostile(command)
    for format in ["text", "counts", "folded", "svg", "html"]:
        text = render(document, format)
        assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", text), format
        assert "函数 é 🙂" in text and "long" * 250 in text and "new\\nline" in text, format
    assert len(render(document, "counts").splitlines()) == len(HOSTILE)
    paths = folded(render(document, "folded"))
    assert len(paths) == len(HOSTILE) and len({path.count(";") for path in paths}) == 1
    tags = [element.tag for element in ElementTree.fromstring(
        render(document, "svg").encode()).iter()]
    assert tags.count(f"{SVG}script") == 1 and f"{SVG}img" not in tags
    assert "<img" not in render(document, "html")
    frames = json.loads(render(document, "speedscope"))["shared"]["frames"]
    assert set(HOSTILE) <= {frame["name"] for frame in frames}
    rows = json.loads(render(document, "json"))[command]
    assert {row.get("name") or row["stack"][0]["name"] for row in rows} == set(HOSTILE)
    report(save(tmp_path, document), "-o", tmp_path / "out.pprof")
    assert HOSTILE[0] in decode_pprof(tmp_path / "out.pprof")["string_table"]


def test_hostile_names_stay_text_in_stackprof(tmp_path):
    report(save(tmp_path, hostile("stacks")), "-o", tmp_path / "out.dump")
    text = run("stackprof", "--text", tmp_path / "out.dump")
    assert HOSTILE[0] in text and "new\\nline" in text and "\x1b" not in text


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("rows", [[], [sample(0)], [sample(5, *map(str, range(4096)))]],
                         ids=["empty", "no-frames", "deep"])
def test_odd_recordings_render(tmp_path, format, rows):
    output = tmp_path / "out"
    report(save(tmp_path, recording("stacks", rows, seconds=0)), "--format", format, "-o", output)
    content = (gzip.decompress if format == "pprof" else bytes)(output.read_bytes())
    assert not re.search(rb"\b(nan|inf)\b", content)
    assert (b"4095" in content) == bool(rows and rows[0]["stack"])


def test_a_format_that_cannot_show_the_command_is_a_usage_error(tmp_path):
    path = save(tmp_path, recording("ops", []))
    for format in ["stackprof", "xml"]:
        done = vmscope("report", path, "--format", format)
        assert done.returncode == 2 and format in done.stderr and "takes text, " in done.stderr
