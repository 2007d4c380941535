"""Each VM's programs, compiled for the host, on snapshots of real VMs: see docs/replay.md."""
import re

import pytest

from harness import ROOT
from replay.snapshots import OWN_PATHS, differences, every_snapshot, read_snapshot, replay

MAX_BYTES = 64 << 10
DAMAGED_SCENES = 200


def each(paths):
    return pytest.mark.parametrize(
        "path", paths, ids=lambda path: f"{path.parent.name}-{path.name[:-len('.json.gz')]}")


@each(every_snapshot())
def test_a_scene_gives_what_the_vm_itself_reported(path):
    assert all(scene["expected"] for scene in read_snapshot(path))
    assert differences(path) == {}


@each([path for path in every_snapshot() if "table" in read_snapshot(path)[0]])
def test_a_wrong_table_is_noticed(path):
    assert differences(path, "shifted")


@each(every_snapshot())
def test_damaged_scenes_do_no_harm_and_are_accounted_for(path):
    assert replay(path, "damaged", DAMAGED_SCENES) == []


@each(every_snapshot())
def test_a_snapshot_is_small_and_holds_no_local_path(path):
    assert path.stat().st_size <= MAX_BYTES
    local = re.compile("|".join(map(re.escape, [*(f"{own}/" for own in OWN_PATHS), "/home/"])))
    for scene in read_snapshot(path):
        runs = [b"".join(bytes.fromhex(line).ljust(64, b"\0") for line in run)
                for run in scene["memory"].values()]
        assert not local.search(b"\0".join(runs).decode("latin-1") + str(scene["expected"]))


def test_every_table_of_a_vm_with_a_walker_has_a_snapshot():
    tested = {(scene.get("tables"), scene.get("table"))
              for path in every_snapshot() for scene in read_snapshot(path)}
    tables = {(vm, table.stem) for vm in {path.parent.name for path in every_snapshot()}
              for table in (ROOT / "user" / "vm" / vm / "layouts").glob("*.txt")}
    assert tables - tested == set()
