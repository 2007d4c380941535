"""Whole stacks of real programs, against each VM's own profiler or hooks in the same process."""
import json
import subprocess
from collections import Counter
from itertools import pairwise

from deopt_vms import java, node, steady
from harness import WORKLOADS, conda, is_rare, totals
from wholes import count

HERE = WORKLOADS / "real"


def sample(procs, target, *flags):
    tracer = procs.attach("stacks", target, "--rate", 1000, "--max-overhead", 100, "--depth", 1000,
                          *flags)
    target.go()
    report = tracer.report()
    whole = [row for row in report["stacks"] if not row["truncated"]]
    assert count(whole) >= 0.98 * (report["events"] + report["losses"].get("read_failed", 0))
    return whole


def guest(row):
    """From the root inwards."""
    return [frame for frame in reversed(row["stack"]) if frame["file"] and not frame.get("native")
            and not frame.get("builtin")]


def check_pairs(rows, path_of, possible):
    wrong = Counter()
    for row in rows:
        for pair in set(pairwise(path_of(row))) - possible:
            wrong[pair] += row["count"]
    assert is_rare(sum(wrong.values()), count(rows)), wrong.most_common(5)


def check_hottest(ours, theirs):
    """Each of either's ten hottest functions has much the same share in the other."""
    for name in {name for counts in (ours, theirs) for name, _ in counts.most_common(10)}:
        assert abs(ours[name] / ours.total() - theirs[name] / theirs.total()) < 0.03, name
    assert len({name for name, _ in ours.most_common(10)}
               & {name for name, _ in theirs.most_common(20)}) >= 7


def test_lxml_and_numpy(procs):
    target = procs.target(["/usr/bin/python3", HERE / "job.py"], env={"OPENBLAS_NUM_THREADS": "1"})
    rows = sample(procs, target, "--native")
    possible = set(map(tuple, json.loads(target.go("pairs"))))
    check_pairs(rows, lambda row: [frame["name"] for frame in guest(row)], possible)
    for row in rows:
        files = [frame["file"] or "" for frame in reversed(row["stack"])]
        assert row["stack"][-1]["name"] == "_start"
        if "is_odd" in (path := [frame["name"] for frame in reversed(row["stack"])]):
            assert any("libxml2" in file for file in files[path.index("job"):path.index("is_odd")])


def test_rdoc(procs):
    target = procs.target([conda("ruby-4.0", "ruby"), "--yjit", HERE / "rdoc.rb"])
    rows = sample(procs, target, "--native")
    possible = set(map(tuple, json.loads(target.go("pairs"))))
    files = {file for pair in possible for file in pair}
    check_pairs(rows, lambda row: [frame["file"] for frame in guest(row)
                                   if not frame["file"].startswith("<internal")],
                possible | {(file, file) for file in files})


def test_the_typescript_compiler(procs):
    rows = sample(procs, procs.target([node("20"), HERE / "tsc.js"]), "--native")
    rows = [row for row in rows if any(frame["name"] == "job" for frame in row["stack"])]
    theirs, parents = Counter(), {}
    for each in json.loads((procs.folder / "cpu.json").read_text())["nodes"]:
        frame = each["callFrame"]
        name = frame["functionName"] or "(anonymous)"
        owner = name if frame["url"] else parents.get(each["id"])
        parents.update(dict.fromkeys(each.get("children", []), owner))
        if owner:
            theirs[owner] += each["hitCount"]
    running = [row for row in rows if not any(frame["name"] == "[gc]" for frame in row["stack"])]
    check_hottest(Counter(totals(running, lambda row: guest(row)[-1]["name"])), theirs)


def test_javac(procs):
    subprocess.run(["javac", "-d", procs.folder, HERE / "Compile.java"], check=True)
    target = procs.target([java("25"), "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints",
                           "Compile", "-d", "out", WORKLOADS / "Deopts.java",
                           WORKLOADS / "whole" / "Whole.java"])
    rows = [row for row in sample(procs, target) if "Compile.job" in str(row["stack"][-2:])]
    assert target.finish() == 0
    events = json.loads(subprocess.check_output(
        [conda("openjdk-25", "jfr"), "print", "--json", "--stack-depth", "1", "flight.jfr"],
        cwd=procs.folder))["recording"]["events"]
    methods = [event["values"]["stackTrace"]["frames"][0]["method"] for event in events
               if event["values"].get("stackTrace")]
    theirs = Counter(steady(f"{method['type']['name'].replace('/', '.')}.{method['name']}")
                     for method in methods)
    ours = Counter()
    for row in rows:  # Flight Recorder samples only threads that run Java code
        ours[row["stack"][0]["name"]] += sum(
            row.get("tiers", {}).get(tier, 0) for tier in ("interpreted", "compiled"))
    check_hottest(ours, theirs)
