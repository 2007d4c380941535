"""HotSpot's scene: a trap in an inlined call, 300 calls deep, with the VM's own backtrace there."""
from deopt_vms import DIVING, JAVAS, compile_java, java_command, java_frames

BUILDS = {str(build): build for build in JAVAS}


def save(snapshot, name):
    classes = compile_java(snapshot.procs.folder)
    target = snapshot.procs.target(java_command(classes, *DIVING, build=BUILDS[name]))
    assert target.go("warm") == "done"
    expected = snapshot.hit("deep", target, lambda: target.send("deep"))
    expected.update(reason="unstable_if", stack=java_frames(target.line()))
