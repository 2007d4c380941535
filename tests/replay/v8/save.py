"""V8's scene: an exit in an inlined call, 300 calls deep, with V8's own backtrace there."""
from deopt_vms import NODES, node_command, v8_frames

BUILDS = {str(build): build for build in NODES}


def save(snapshot, name):
    target = snapshot.procs.target(node_command(BUILDS[name]))
    expected = snapshot.hit("deep", target, lambda: target.send("deep"))
    expected.update(reason="wrong map", stack=v8_frames(target.line(), inlined=2))
