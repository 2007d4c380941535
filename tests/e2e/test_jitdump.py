"""`vmscope jitdump`, on the corpus, on files that real VMs write now, and on made-up ones."""
import json
import os
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from harness import SHARED, VMSCOPE, WORKLOADS, conda, read_line, vmscope
from jitfiles import KINDS, V8, Dump, count_records

CORPUS = SHARED / "corpus"
CODE = 0x7f3a10004000
T = 12345678901
DUMP = Dump()


@pytest.fixture
def write(tmp_path):
    def write_file(*parts):
        path = tmp_path / "input"
        path.write_bytes(b"".join(parts))
        return path
    return write_file


def report(path, *flags, status=0):
    done = vmscope("jitdump", path, "--format", "json", *flags)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def names(document):
    return [row["name"] for row in document["jitdump"] if row["type"] == "load"]


def lookup(path, address, *flags):
    done = vmscope("jitdump", path, "--format", "json", "--lookup", hex(address), *flags)
    if done.returncode:
        assert "describes no code" in done.stderr
        return {"name": None}
    return json.loads(done.stdout)["jitdump"][0]


def three_loads():
    return [DUMP.load(T + i, CODE + 0x100 * i, 0x40, name) for i, name in enumerate("abc")]


@pytest.mark.skipif(not CORPUS.exists(), reason="the corpus is not here")
def test_counts_match_the_corpus():
    for name, expected in json.loads((CORPUS / "expected.json").read_text()).items():
        document = report(CORPUS / name)
        listed = [row["type"] for row in document["jitdump"]]
        assert document["counts"] == {kind: listed.count(kind) for kind in KINDS}
        assert expected == {**document["counts"], "first_load_name": names(document)[0],
                            "last_load_name": names(document)[-1]}, name
        assert len(document["warnings"]) == ("truncated" in name)


@pytest.mark.skipif(not CORPUS.exists(), reason="the corpus is not here")
def test_lines_survive_the_junk_in_node_20s_file_names():
    path = CORPUS / "node20.dump"
    load = next(row for row in report(path)["jitdump"] if "JS:^add " in row.get("name", ""))
    found = lookup(path, load["address"] + 5)
    assert (found["file"], found["line"]) == ("/srv/app/sample1/a.js", 2)
    assert vmscope("jitdump", path).stderr == ""


FIB_PY = "def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)\nfib(15)"
FIB_PHP = "<?php function fib($n) { return $n < 2 ? $n : fib($n - 1) + fib($n - 2); } fib(22);"
FIB_JS = "function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); } fib(25);"


def php(debug):
    return [conda("php-8.5", "php"), "-d", "opcache.enable_cli=1", "-d", "opcache.jit=tracing",
            "-d", "opcache.jit_buffer_size=16M", "-d", "opcache.file_update_protection=0",
            "-d", f"opcache.jit_debug={debug}"]


@pytest.mark.parametrize("command, source, file", [
    (lambda: ["node", "--perf-prof"], FIB_JS, "jit-{}.dump"),
    (lambda: ["node", "--perf-basic-prof"], FIB_JS, "/tmp/perf-{}.map"),
    (lambda: [conda("nodejs-26", "node"), "--perf-prof"], FIB_JS, "jit-{}.dump"),
    (lambda: [conda("python-3.13", "python"), "-X", "perf_jit"], FIB_PY, "/tmp/jit-{}.dump"),
    (lambda: [conda("python-3.15", "python"), "-X", "perf_jit"], FIB_PY, "/tmp/jit-{}.dump"),
    (lambda: [conda("python-3.12", "python"), "-X", "perf"], FIB_PY, "/tmp/perf-{}.map"),
    (lambda: php(0x20), FIB_PHP, "/tmp/jit-{}.dump"),
    (lambda: php(0x10), FIB_PHP, "/tmp/perf-{}.map"),
], ids=["node", "node-map", "node26", "python3.13", "python3.15", "python-map", "php", "php-map"])
def test_fresh_files_of_real_vms(procs, write, command, source, file):
    target = procs.target([*command(), write(source.encode())], ready=False)
    path = procs.folder / file.format(target.pid)
    try:
        assert target.finish() == 0
        document = report(path)
        assert (document["counts"], document["warnings"]) == (count_records(path), [])
        load = [row for row in document["jitdump"] if "fib" in row.get("name", "")][-1]
        assert lookup(path, load["address"] + 1)["name"] == load["name"]
    finally:
        for name in (f"jit-{target.pid}.dump", f"perf-{target.pid}.map"):
            Path("/tmp", name).unlink(missing_ok=True)


@pytest.mark.parametrize("dump", [DUMP, Dump(">"), Dump(extra=b"\xaa" * 27), Dump(flags=1)],
                         ids=["plain", "big-endian", "long-header", "tsc"])
def test_text_layout(write, dump):
    path = write(dump.header, dump.load(T, CODE, 0x1c0, "JS:*add"),
                 dump.move(T + 49, CODE, CODE + 0x4000, 0x1c0),
                 dump.lines(T + 89, CODE + 0x5000, [(CODE + 0x5040, 3, 11, b"app.js"),
                                                    (CODE + 0x5048, 4, 1, b"\xff")]),
                 dump.record(4, T + 99, bytes(24)), dump.record(9, T + 199, b"future"),
                 dump.record(3, T + 299))
    done = vmscope("jitdump", path)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == """\
0000012345678901 LOAD 7 (pid: 41, tid: 41)
  address: 0x7f3a10004000, size: 0x1c0, name: JS:*add

0000012345678950 MOVE 7 (pid: 41, tid: 41)
  address: 0x7f3a10004000 -> 0x7f3a10008000, size: 0x1c0

0000012345678990 DEBUG INFO
  address: 0x7f3a10009000
  0x7f3a10009040 app.js:3:11
  0x7f3a10009048 app.js:4:1

0000012345679000 UNWINDING INFO

0000012345679100 <unknown type 9>

0000012345679200 CLOSE

"""
    assert report(path)["clock"] == ("tsc" if dump.header[32] else "monotonic")


def test_two_loads_at_one_address_resolve_by_time(write):
    path = write(DUMP.header, DUMP.load(100, CODE, 64, "old"), DUMP.load(200, CODE, 64, "new"),
                 DUMP.load(300, CODE, 0, "empty"))
    at = [lookup(path, CODE + 63, "--at", time)["name"] for time in (99, 100, "0000199", 200)]
    assert at == [None, "old", "old", "new"]
    assert [lookup(path, CODE + i)["name"] for i in (-1, 0, 64)] == [None, "new", None]


def test_a_move_is_followed_with_its_lines(write):
    second, third = CODE + 0x1000, CODE + 0x2000
    table = [(CODE, 1, 0, b"a.c"), (CODE + 8, 2, 0, b"b.c")]
    path = write(DUMP.header, DUMP.lines(90, CODE, table), DUMP.load(100, CODE, 64, "_ZN2ns1fEi"),
                 DUMP.move(200, CODE, second, 64), DUMP.move(300, second, third, 64))
    for time, home in ((150, CODE), (250, second), (350, third)):
        for address in (CODE, second, third):
            expected = "ns::f(int)" if address == home else None
            assert lookup(path, address, "--at", time)["name"] == expected
    assert vmscope("jitdump", path, "--lookup", f"{third + 9:X}").stdout == \
        "ns::f(int)+0x9 at b.c:2\n"


@pytest.mark.parametrize("reserved, expected", [(V8, [3, 3, 4, 4]), (0, [None, None, None, 3])])
def test_only_v8s_line_addresses_are_shifted(write, reserved, expected):
    dump = Dump(reserved=reserved)
    table = [(CODE + 0x40, 3, 1, b"app.js"), (CODE + 0x50, 4, 1, b"app.js")]
    path = write(dump.header, dump.lines(1, CODE, table), dump.record(4, 2, bytes(24)),
                 dump.load(3, CODE, 0x80, "f"))
    assert [lookup(path, CODE + at)["line"] for at in (0, 0xf, 0x10, 0x40)] == expected


def test_a_line_past_the_codes_end_shows_that_the_whole_file_is_shifted(write):
    second = CODE + 0x1000
    path = write(DUMP.header,
                 DUMP.lines(1, CODE, [(CODE + 0x40, 3, 1, b"a.c"), (CODE + 0x50, 4, 1, b"a.c")]),
                 DUMP.load(2, CODE, 0x80, "long_tail"),
                 DUMP.lines(3, second, [(second + 0x40, 7, 1, b"a.c")]),
                 DUMP.load(4, second, 0x20, "short"))
    assert [lookup(path, at)["line"] for at in (CODE, CODE + 0x10, second)] == [3, 4, 7]


def test_llvms_lines_are_those_that_its_code_stores(tmp_path):
    """Each line stores its own number, so the machine code tells which line it came from."""
    lines, mark = range(3, 23), 0x5a5a0000
    (tmp_path / "a.c").write_text("volatile int sink;\nint main(void) {\n" + "".join(
        f"sink = {mark + line};\n" for line in lines) + "return 0; }\n")
    subprocess.run(["clang", "-g", "-S", "-emit-llvm", "a.c"], cwd=tmp_path, check=True)
    subprocess.run(["lli", "-jit-kind=mcjit", "a.ll"], cwd=tmp_path, check=True,
                   env={**os.environ, "JITDUMPDIR": str(tmp_path)})
    path = next(tmp_path.rglob("jit-*.dump"))
    load = next(row for row in report(path)["jitdump"] if row.get("name") == "main")
    code = path.read_bytes().split(b"main\0")[-1]
    stores = [load["address"] + code.index((mark + line).to_bytes(4, "little")) for line in lines]
    assert [lookup(path, store)["line"] for store in stores] == list(lines)


def test_real_v8_code_starts_and_ends_on_its_functions_lines(procs):
    target = procs.target(["node", "--perf-prof", "--always-sparkplug", WORKLOADS / "jit_hot.js"])
    target.finish()
    path = procs.folder / f"jit-{target.pid}.dump"
    load = next(row for row in report(path)["jitdump"] if ":^hot" in row.get("name", ""))
    first, last = (lookup(path, load["address"] + at) for at in (0, load["size"] - 1))
    assert first["line"] in (2, 3) and last["line"] == 7
    assert first["file"] == str(WORKLOADS / "jit_hot.js")


def test_summary_adds_up_by_function(write):
    path = write(DUMP.header, DUMP.load(1, CODE, 10, "f"), DUMP.load(2, CODE, 25, "g"),
                 DUMP.load(3, CODE, 20, "f"), DUMP.move(4, CODE, CODE + 64, 20))
    assert report(path, "--summary")["jitdump"] == [{"name": "f", "size": 30, "count": 2},
                                                    {"name": "g", "size": 25, "count": 1}]
    assert vmscope("jitdump", path, "--summary").stdout.split()[3:] == "30 2 f 25 1 g".split()


@pytest.mark.parametrize("kept", [3, 20, 57, 100])
def test_a_cut_file_gives_whole_records_and_a_note(write, kept):
    a, b, c = three_loads()
    document = report(write(DUMP.header, a, b, c[:kept]))
    assert names(document) == ["a", "b"]
    assert f"within the record at byte offset {40 + len(a + b)}" in document["warnings"][0]


@pytest.mark.parametrize("parts", [
    [DUMP.header + three_loads()[0] + three_loads()[1][:70], three_loads()[1][70:]],
    [b"10 8 a\n20 8", b" b\n"],
], ids=["jitdump", "map"])
def test_follow_gives_the_rest_once_it_is_appended(procs, write, parts):
    path = write()
    follower = procs.target([VMSCOPE, "jitdump", path, "--follow", "--format=json"], ready=False)
    for part, name in zip(parts, "ab"):
        with path.open("ab") as file:
            file.write(part)
        assert json.loads(follower.line())["name"] == name
    path.write_bytes(b"30 8 anew\n")
    assert json.loads(follower.line())["name"] == "anew"
    follower.send_signal(signal.SIGINT)
    assert (read_line(follower.stdout), follower.finish()) == ("", 0)


def test_follow_ends_when_its_reader_has_gone(procs, write):
    follower = procs.target([VMSCOPE, "jitdump", write(b"10 8 a\n"), "--follow"], ready=False)
    assert "LOAD" in follower.line()
    follower.stdout.close()
    assert follower.finish() == 0


@pytest.mark.parametrize("at, junk, status", [
    (4, bytes(4), 1), (4, b"\xff" * 4, 1), (4, struct.pack("<I", 150), 1), (0, b"\xa5" * 60, 1),
    (40, b"\xff" * 8, 0), (56, b"x" * 66, 0),
], ids=["size-0", "size-huge", "size-wrong", "noise", "code-size", "endless-name"])
def test_one_garbled_record_costs_only_that_record(write, at, junk, status):
    a, b, c = three_loads()
    document = report(write(DUMP.header, a, b[:at], junk, b[at + len(junk):], c), status=status)
    assert (names(document), document["lost"]) == (["a", "c"], 1)
    assert f"byte offset {40 + len(a)}" in document["warnings"][0]


@pytest.mark.parametrize("content, words", [
    (b"", "is empty: there is no header at byte offset 0"),
    (b"\x7fELF" + bytes(99), "wrong magic number at byte offset 0"),
    (b"some text\n", "wrong magic number at byte offset 0"),
    (DUMP.header[:20], "header at byte offset 0 takes 40 bytes"),
    (Dump(extra=bytes(60)).header[:80], "header at byte offset 0 takes 100 bytes"),
    (DUMP.header[:4] + b"\x07" + DUMP.header[5:], "version 7, at byte offset 4"),
    (DUMP.header + DUMP.pack("IIQ", 2, 0xfffffff0, 1), "offset 40: its size points past the end"),
    (DUMP.header + DUMP.pack("II", 0, 1 << 20) + three_loads()[0][8:],
     "offset 40: its size points past the end"),
], ids=range(8))
def test_bad_files_get_an_error_with_the_offset(write, content, words):
    done = vmscope("jitdump", write(content))
    assert (done.returncode, done.stdout) == (1, "")
    assert words in done.stderr


@pytest.mark.parametrize("head", [DUMP.header, b"10 8 a name that has no end"], ids=["dump", "map"])
def test_a_terabyte_of_nothing_is_given_up_on(write, head):
    path = write(head)
    os.truncate(path, 1 << 40)
    done = vmscope("jitdump", path)
    path.unlink()
    assert done.returncode == 1 and "the rest is not read" in done.stderr


@pytest.mark.parametrize("content", [
    b"7f00ab 1c f g\r\n7f0100 8 h\r\n", b"\n \n7f00ab 1c f g\n\r\n7f0100 8 h\n\n\t",
    b"7f00ab\t1c\tf g\n  7f0100  \t8   h \n", b"7F00AB 1C f g\n7F0100 8 h\n",
    b"0x00000000007f00ab 0X1c f g\n0x7f0100 0x8 h\n", b"7f00ab 1c f g\n7f0100 8 h",
    b"\xef\xbb\xbf7f00ab 1c f g\n7f0100 8 h\n",
], ids=["crlf", "blank", "tabs", "upper", "0x", "unended", "bom"])
def test_an_untidy_map_reads_as_a_clean_one(write, content):
    done = vmscope("jitdump", write(content))
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == ("0000000000000000 LOAD 0 (pid: 0, tid: 0)\n"
                           "  address: 0x7f00ab, size: 0x1c, name: f g\n\n"
                           "0000000000000000 LOAD 1 (pid: 0, tid: 0)\n"
                           "  address: 0x7f0100, size: 0x8, name: h\n\n")


def test_bad_lines_of_a_map_are_skipped_and_counted(write):
    path = write(b"oops\n100 100 outer\n-1 8 x\n", b"1" * 17, b" 8 x\n10 8 ", b"y" * 99999,
                 b"\n170 20 inner\n")
    document = report(path)
    assert (names(document), document["lost"]) == (["outer", "inner"], 4)
    assert [lookup(path, at)["name"] for at in (0x16f, 0x170, 0x190)] == ["outer", "inner", "outer"]


def test_names_stay_text(write):
    path = write(DUMP.header, DUMP.load(1, CODE, 1, b'\x1b[2J"\n\xff' + "é".encode() * 900))
    assert names(report(path)) == ['\x1b[2J"\n\\xff' + "é" * 900]
    for flags in ([], ["--summary"], ["--lookup", hex(CODE)]):
        assert '\\x1b[2J"\\n\\xff' in vmscope("jitdump", path, *flags).stdout


def test_wrong_usage_and_output_files(write, tmp_path):
    path = write(b"10 8 a\n")
    for flags in (["--at", "1"], ["--lookup", "-1"], ["--lookup", "10", "--follow"], [path],
                  ["--format", "svg"], ["-o", path]):
        assert vmscope("jitdump", path, *flags).returncode == 2, flags
    os.mkfifo(tmp_path / "pipe")
    assert "not a regular file" in vmscope("jitdump", tmp_path / "pipe").stderr
    subprocess.run([VMSCOPE, "jitdump", path, "-o", tmp_path / "out.json"], check=True)
    assert names(json.loads((tmp_path / "out.json").read_text())) == ["a"]
