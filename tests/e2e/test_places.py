"""`ops --by line` and `--by instruction`, against each VM's own listing; and `annotate`."""
import json
import re
import shutil
import subprocess

import pytest

import pythons
import rubies
from harness import is_rare, totals, vm, vmscope
from matrix import each
from places import HERE, line_of

QUICK = ["--rate", 4000, "--max-overhead", 100]


def observe(procs, argv, *flags, env=None):
    target = procs.target(argv, env=env)
    tracer = procs.attach("ops", target, *flags)
    said = json.loads(target.go())
    return tracer.report(), said


def check_listing(report, listings, least=5):
    rows = [row for row in report["ops"] if row["function"] in listings]
    places = totals(rows, lambda row: [row["offset"], row["name"], row["line"]]
                    in listings[row["function"]])
    assert is_rare(places.get(False, 0), places[True], 0.02), rows
    assert len({row["offset"] for row in rows}) >= least


# Where `dis` needs an extension, a Python with no exports cannot load it.
@each([build for build in pythons.builds("3.9 3.11 3.12 3.14")
       if not (build.version == "3.13" and "no exports" in build.kind)])
def test_cpythons_instructions_are_those_of_dis(procs, build):
    python = pythons.make_python(build.make, procs.folder)
    check_listing(*observe(procs, [*python.argv, HERE / "listed.py"], "--by", "instruction",
                           *QUICK, env=python.env))


@each(rubies.MATRIX)
def test_rubys_instructions_are_those_of_disasm(procs, build):
    check_listing(*observe(procs, rubies.ruby(build.make, HERE / "listed.rb"), "--by",
                           "instruction", *QUICK))


def luac(version):
    text = subprocess.check_output([f"luac{version}", "-p", "-l", HERE / "listed.lua"], text=True)
    found = re.findall(r"^\t(\d+)\t\[(\d+)\]\t(\w+)", text.split("\nfunction ")[1], re.M)
    return {"plain": [[int(offset), name, int(line)] for offset, line, name in found]}


@pytest.mark.parametrize("version", ["5.1", "5.3", "5.4"])
def test_luas_instructions_are_those_of_luac(procs, version):
    report, _ = observe(procs, [f"lua{version}", HERE / "listed.lua"],
                        "--by", "instruction", *QUICK)
    check_listing(report, luac(version), least=4)


def test_the_sdk_counts_each_instruction_and_line_exactly(procs):
    argv, hot = [vm("lua"), HERE / "listed.lua"], line_of("listed.lua", "hot")
    report, _ = observe(procs, argv, "--by", "instruction", "--exact")
    runs = [place for place in luac("5.4")["plain"] if place[2] == hot and "MMBIN" not in place[1]]
    assert report["exact"] and {
        (row["offset"], row["name"]): row["count"] for row in report["ops"] if row["line"] == hot
    } == {(offset, name): 1000 * 20000 for offset, name, _ in runs}
    report, _ = observe(procs, argv, "--by", "line", "--exact")
    assert totals(report["ops"], "line")[hot] == len(runs) * 1000 * 20000
    assert not any("offset" in row for row in report["ops"])


def test_probes_that_tell_no_place_say_so(procs):
    done = vmscope("ops", "--by", "line", "--exact", "--", "lua5.4", "-e", "")
    assert done.returncode == 1 and "sampled `ops`" in done.stderr


@pytest.fixture
def saved(procs):
    """A recording of a copy of the workload, which the test may change."""
    script = shutil.copy2(HERE / "listed.py", procs.folder)
    report, _ = observe(procs, [pythons.installed("3.14"), script], "--by", "instruction", *QUICK)
    (path := procs.folder / "saved.json").write_text(json.dumps(report))
    return path


def test_the_report_lists_what_runs_in_its_generic_form(saved):
    table = vmscope("report", saved).stdout.split("generic form")[1].split("\n\n")[0]
    assert re.search(rf"BINARY_OP +mixed .*:{line_of('listed.py', 'generic')}$", table, re.M)
    assert "BINARY_OP_ADD_INT" not in table
    assert json.loads(vmscope("report", saved, "--format", "json").stdout) == json.loads(
        saved.read_text())


def margin(text, line):
    """The count of a line, and its text."""
    count, source = re.search(rf"^ +[\d.]+% +([\d,]+) +{line} \| ?(.*)$", text, re.M).groups()
    return int(count.replace(",", "")), source


def test_annotate_puts_each_lines_count_beside_its_source(saved):
    hot, rows = line_of("listed.py", "hot"), json.loads(saved.read_text())["ops"]
    text = vmscope("annotate", saved, "--function", "plain").stdout
    assert margin(text, hot) == (totals(rows, "line")[hot],
                                 (HERE / "listed.py").read_text().split("\n")[hot - 1])
    assert re.search(r"> +\d+ BINARY_OP_MULTIPLY_INT", text) and "warning: " not in text
    assert "def mixed" not in text and "def mixed" in vmscope("annotate", saved).stdout
    done = vmscope("annotate", saved, "--function", "absent")
    assert done.returncode == 1 and "'absent'" in done.stderr


def test_annotate_flags_a_changed_file_and_does_without_one(saved):
    script, hot = saved.with_name("listed.py"), line_of("listed.py", "hot")
    original = script.read_bytes()
    script.write_bytes(b"\xef\xbb\xbf" + original.replace(b"\n", b"\r\n"))
    text = vmscope("annotate", saved).stdout
    assert "has changed since the recording" in text and margin(text, hot)[1].endswith("@hot")
    assert "@hot" not in vmscope("report", saved, "--format", "html").stdout
    script.unlink()
    text = vmscope("annotate", saved).stdout
    assert "--source-dir" in text and margin(text, hot)[1] == ""
    text = vmscope("annotate", saved, "--source-dir", HERE, "--function", "plain").stdout
    assert "warning: " not in text and margin(text, hot)[1].endswith("@hot")


@pytest.mark.parametrize("kind", ["ops", "stacks"])
def test_annotate_reads_a_live_targets_source_under_its_root(procs, kind):
    script = f'mount -t tmpfs none /mnt && cp -p {HERE}/listed.py /mnt && cd /mnt && exec "$@"'
    target = procs.target(["unshare", "--mount", "sh", "-c", script, "sh", pythons.DEBIAN,
                           "listed.py"])
    for _ in range(5):
        target.send()
    text = vmscope("annotate", "-p", target.pid, "-d", 0.3, "--of", kind).stdout
    assert margin(text, line_of("listed.py", "hot"))[1].endswith("@hot")
    assert "warning: this file" not in text


def test_annotate_flags_a_file_that_is_newer_than_the_process(procs):
    script = procs.folder / "edited.lua"
    script.write_text('for i = 1, 3e7 do end\nio.open(arg[0], "a"):write("-- \\27[31m"):close()\n')
    text = vmscope("annotate", "--", "lua5.4", script.name, cwd=procs.folder).stdout
    assert "changed since the process started" in text and "\x1b" not in text
    assert margin(text, 1)[1] == "for i = 1, 3e7 do end"
