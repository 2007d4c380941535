"""The manual says what is so: its transcripts are real, and what it refers to exists."""
import re
import shutil
import subprocess

import pytest

from harness import BUILD, ENVIRONMENT, PATIENCE, ROOT, WORKLOADS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", ["trace.md", "rust.md"])
def test_a_transcript_is_real_output(tmp_path, page):
    transcript, = re.findall(r"```\n(\$ .*?)```", (ROOT / "docs" / page).read_text(), re.S)
    lines = transcript.splitlines()
    commands = [line[2:] for line in lines if line.startswith("$ ") and " make " not in line]
    (tmp_path / "build").symlink_to(BUILD)
    shutil.copy(WORKLOADS / "trace" / "small.lua", tmp_path)
    done = subprocess.run(["sh", "-ec", "\n".join(commands)], cwd=tmp_path, timeout=PATIENCE,
                          env={**ENVIRONMENT, "PATH": f"{BUILD}:{ENVIRONMENT['PATH']}"},
                          capture_output=True, text=True, check=True)
    shown = "".join("(?:.*\n)*" if line == "..." else re.escape(line) + "\n"
                    for line in lines if not line.startswith("$ "))
    assert re.search(shown, done.stdout), done.stdout


def test_links_paths_and_named_tests_exist():
    tests = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    missing = []
    for page in PAGES:
        text = page.read_text()
        missing += [link for link in re.findall(r"\]\((?!http)([^)#]+)", text)
                    if not (page.parent / link).exists()]
        missing += [path for path in re.findall(r"`((?:bpf|user|tests|scripts)/[a-z_/.]+)`", text)
                    if not (ROOT / path).exists() and "myvm" not in path]
        missing += [name for name in re.findall(r"`(test_\w+)`", text)
                    if f"def {name}(" not in tests]
    assert not missing
