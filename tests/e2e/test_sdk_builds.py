"""The header under each compiler, language and kind of linking."""
import subprocess

import pytest

from harness import ROOT, WORKLOADS, totals, vmscope
from toy import assert_exactly

TOY = WORKLOADS / "toy"
FLAGS = ["-Wall", "-Wextra", "-Wshadow", "-Werror", "-pthread", f"-I{ROOT}/include"]


def compile_to(output, command, *sources):
    subprocess.run([*command.split(), *FLAGS, "-o", output, *sources], check=True)
    return output


@pytest.mark.parametrize("compiler,shared", [
    pytest.param("gcc -std=gnu99 -O0 -no-pie", False, marks=pytest.mark.arm64),
    pytest.param("g++ -std=c++11 -O1", True, marks=pytest.mark.arm64),
    ("gcc -O2 -flto -s -Wl,--gc-sections", False), ("clang -O2", True),
    ("clang++ -x c++ -std=c++17 -O2", False)])
def test_hooks_in_several_files(procs, tmp_path, compiler, shared):
    parts = [TOY / "vm.c", TOY / "commands.c"]
    if shared:
        parts = [compile_to(tmp_path / "libtoy.so", compiler + " -fPIC -shared", *parts)]
    toy = compile_to(tmp_path / "toy", compiler, TOY / "main.c", *parts)
    for command in ("ops", "calls"):
        assert_exactly(procs.launch(command, [toy, "threads 2 35001"])[0], 70002)
    assert totals(procs.launch("exits", [toy, "deep 3 5"])[0]["exits"], "reason") == {"overflow": 5}


def test_disable_leaves_no_trace(tmp_path):
    toy = compile_to(tmp_path / "toy", "gcc -O2 -DVMSCOPE_DISABLE", *TOY.glob("*.c"))
    assert b"vmscope" not in toy.read_bytes()
    assert subprocess.run([toy, "run 5"], capture_output=True).stdout == b"done\n"


def minimal(tmp_path, names):
    source = tmp_path / "tiny.c"
    source.write_text(f"""#include "vmscope.h"
        static const char *const names[] = {{ {names} }};
        VMSCOPE_DEFINE(.name = "tiny", VMSCOPE_OPS(names));
        int main(void) {{ for (int i = 0; i < 999; i++) vmscope_op(i % 3); return 0; }}""")
    return compile_to(tmp_path / "tiny", "gcc -std=c99 -pedantic -O2", source)


def test_opcode_counts_take_four_lines(procs, tmp_path):
    report, _ = procs.launch("ops", [minimal(tmp_path, '"A", "B"')])
    assert totals(report["ops"]) == {"A": 333, "B": 333, "op_2": 333}


def test_a_huge_opcode_table_is_refused(tmp_path):
    done = vmscope("ops", "--", minimal(tmp_path, '"A",' * 5000))
    assert done.returncode == 1 and "5000 opcodes; the limit is 1024" in done.stderr


@pytest.mark.parametrize("forgery,message", [
    (b"\2\0\0\0", "version 2 of the SDK's ABI"), (b"\1\0\0\0\xff\xff\xff\x7f", "cannot be read")])
def test_a_newer_or_forged_note_is_refused(tmp_path, forgery, message):
    tiny = minimal(tmp_path, '"A"')
    image, head = tiny.read_bytes(), b"\x08\0\0\0\x0c\0\0\0\x01\0\0\0vmscope\0"
    at = image.index(head) + len(head)
    tiny.write_bytes(image[:at] + forgery + image[at + len(forgery):])
    done = vmscope("ops", "--", tiny)
    assert done.returncode == 1 and message in done.stderr and "hint: " in done.stderr
    assert "attached" not in done.stderr
