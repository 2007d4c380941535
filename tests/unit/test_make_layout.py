"""scripts/make-layout, on a header whose layout follows from the ABI."""
import os
import subprocess

from harness import ROOT

HEADER = """
struct frame { char tag; struct { long size; short name[3]; } code; unsigned low : 3, kind : 2; };
enum { FRAME_MAGIC = -5 };
"""
FIELDS = """
#include <vm.h>
OFFSET(struct frame, code.name)
SIZE(struct frame)
WIDTH(struct frame, code.name)
BITS(struct frame, kind)
#if RELEASE >= 304
CONSTANT(FRAME_MAGIC)
#else
CONSTANT(GONE_SINCE)
#endif
"""


def make_layout(folder, release):
    (folder / "vm.h").write_text(HEADER)
    (folder / "fields.in").write_text(FIELDS)
    return subprocess.run([ROOT / "scripts/make-layout", "toy", release, "-I", folder], text=True,
                          env={**os.environ, "LAYOUTS": str(folder)}, capture_output=True)


def test_a_table_holds_what_the_header_says(tmp_path):
    assert make_layout(tmp_path, "3.4-zts").returncode == 0
    assert (tmp_path / "3.4-zts.txt").read_text().splitlines()[1:] == [
        "FRAME_MAGIC -5", "frame.code.name 16", f"frame.kind:bit {24 * 8 + 3}", "frame.kind:bits 2",
        "sizeof(frame) 32", "sizeof(frame.code.name) 6"]


def test_a_name_that_the_release_lacks_leaves_no_table(tmp_path):
    done = make_layout(tmp_path, "3.3")
    assert done.returncode and "GONE_SINCE" in done.stderr
    assert not list(tmp_path.glob("*.txt"))
