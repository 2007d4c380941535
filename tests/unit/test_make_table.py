"""The README's table says what the live tests saw, and no more."""
import json
import subprocess

from harness import ROOT

PAGE = "before\n<!-- matrix -->\nstale\n<!-- matrix -->\nafter\n"


def test_like_versions_share_a_row_and_a_failure_shows(tmp_path):
    def outcome(version, kind="", passed=True, **sources):
        return {"vm": "Toy", "version": version, "kind": kind, "sources": sources, "passed": passed}
    results, readme, page = (tmp_path / name for name in ("results", "readme", "page"))
    results.write_text(json.dumps([
        outcome("3.10", ops="uprobe"), outcome("3.10", ops="sample"), outcome("3.9", ops="sample"),
        outcome("3.9", ops="uprobe"), outcome("4.0", stacks="sample"),
        outcome("4.0", "musl", passed=False, stacks="sample")]))
    readme.write_text(PAGE)
    page.write_text(PAGE)
    subprocess.run([ROOT / "scripts" / "make-table.py", results, readme, page], check=True)
    lines = readme.read_text().splitlines()
    assert lines[:2] + lines[-2:] == ["before", "<!-- matrix -->", "<!-- matrix -->", "after"]
    assert lines[5:-3] == ["| Toy | 3.9, 3.10 | sample, uprobe |  |  |  |  |",
                           "| Toy | 4.0 |  |  |  | fails |  |"]
    assert page.read_text().splitlines()[7:9] == ["| Toy 4.0 |  |  |  |  | sample |  |",
                                                  "| Toy 4.0 | musl |  |  |  | fails |  |"]
