"""snapshots.py VM [BUILD...]: saves the snapshots of a VM's builds anew. See docs/replay.md."""
import gzip
import json
import re
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import BUILD, ON_ARM64, PATIENCE, ROOT, Processes, eventually, read_line

FOLDER = ROOT / "tests" / "replay"
SPIN_NS = 30_000_000
# Longest first, as one may lie in another. Folders of the build may be links.
OWN_PATHS = sorted({str(path) for path in (ROOT, Path.home(), *(
    (BUILD / name).resolve().parent.parent for name in ("conda", "matrix", "vms")))
    if len(str(path)) > 1}, key=len, reverse=True)


def every_snapshot():
    return sorted(FOLDER.glob("*/*.json.gz"))


def read_snapshot(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def replay(path, *arguments):
    """What today's programs make of each scene."""
    built = BUILD / "arm64-here" if path.name.startswith("arm64-") and not ON_ARM64 else BUILD
    done = subprocess.run([built / "replay" / "replay", path, *map(str, arguments)], cwd=ROOT,
                          capture_output=True, text=True, errors="replace", timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def differences(path, *arguments):
    """By scene and field: what the VM said, and what the replay gives instead."""
    found = {}
    for scene, result in zip(read_snapshot(path), replay(path, *arguments), strict=True):
        for field, wanted in scene["expected"].items():
            if result.get(field) != wanted:
                found[scene["name"], field] = {"wanted": wanted, "got": result.get(field, result)}
    return found


def await_rest(pid, tid):
    """Waits until the thread sleeps, or has spun for so long that it must be in its loop."""
    task = Path(f"/proc/{pid}/task/{tid}")

    def spent():
        return int((task / "schedstat").read_text().split()[0])

    def sleeps():
        return (task / "stat").read_text().rpartition(") ")[2][0] == "S"

    start, calm = spent(), []
    eventually(lambda: calm.append(sleeps()) or calm[-3:] == [True] * 3
               or spent() - start > SPIN_NS)


class Snapshot:
    """Collects the scenes of one build. `procs` starts its workloads."""

    def __init__(self, procs):
        self.procs, self.scenes = procs, []

    def _save(self, name, target, command, number, trigger=None):
        argv = [BUILD / "replay" / "save", str(target.pid), command, str(number), *OWN_PATHS]
        with subprocess.Popen(argv, cwd=ROOT, stdout=subprocess.PIPE, bufsize=0) as saver:
            try:
                if trigger:
                    assert read_line(saver.stdout) == "armed\n"
                    trigger()
                text = saver.communicate(timeout=PATIENCE)[0]
            finally:
                saver.kill()
        assert saver.returncode == 0, f"the scene {name} could not be saved"
        self.scenes.append({"name": name, "expected": {}, **json.loads(text)})
        return self.scenes[-1]["expected"]

    def tick(self, name, target, command="stacks", tid=None):
        """Saves a sample of a thread that waits or spins. Returns a dict, for the caller to fill
        with what the VM itself says."""
        await_rest(target.pid, tid or target.pid)
        return self._save(name, target, command, tid or target.pid)

    def hit(self, name, target, trigger=None, passing=0):
        """The same for the first exit that `trigger()` causes, or the one after `passing` others.
        By default the target is sent a line."""
        return self._save(name, target, "exits", passing, trigger or target.send)

    def parked(self, argv, **options):
        """Saves each scene of a workload that prints a line of JSON for it, and then stays where
        it is until it is sent a line. The JSON has "name", may have "command" and "tid", and for
        the rest is what is expected."""
        target = self.procs.target(argv, ready=False, **options)
        while line := target.line():
            said = json.loads(line)
            self.tick(said.pop("name"), target, said.pop("command", "stacks"),
                      said.pop("tid", None)).update(said)
            target.send()
        assert target.finish() == 0

    def write(self, path):
        for scene in self.scenes:
            if "stack" in scene["expected"]:
                scene["expected"].setdefault("end", "whole")
        text = json.dumps(self.scenes, separators=(",", ":"))
        for folder in OWN_PATHS:
            text = text.replace(folder, "/".ljust(len(folder), "_"))
        path.write_bytes(gzip.compress(text.encode(), mtime=0))


def main(vm, *names):
    recipe = runpy.run_path(str(FOLDER / vm / "save.py"))
    wrong = False
    if ON_ARM64:
        names = [name for name in recipe["BUILDS"] if re.search("debian|Debian-13|rebuilt", name)]
    for name in names or recipe["BUILDS"]:
        path = FOLDER / vm / f"{'arm64-' * ON_ARM64}{name}.json.gz"
        with tempfile.TemporaryDirectory() as folder, Processes(folder) as procs:
            snapshot = Snapshot(procs)
            recipe["save"](snapshot, name)
        snapshot.write(path)
        print(f"{vm} {name}: {len(snapshot.scenes)} scenes, {path.stat().st_size} bytes")
        for place, difference in differences(path).items():
            print(*place, *(f"\n  {side:6} {value}" for side, value in difference.items()))
            wrong = True
    return wrong


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
