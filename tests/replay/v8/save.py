"""V8's scenes, with its own backtraces: an exit in an inlined call, 300 calls deep, and a tick in
C++ below optimised code."""
import json
import re

from deopt_vms import NODES, node_command

BUILDS = {str(build): build for build in NODES}
WAITS = """const fs = require('fs');
Error.stackTraceLimit = Infinity;
Error.prepareStackTrace = (_, sites) => sites.map(
  (site) => [site.getFunctionName() ?? '(anonymous)', site.getFileName(), site.getLineNumber()]);
function rest(now) {
  if (now) fs.writeSync(1, JSON.stringify(new Error().stack) + '\\n'), Atomics.wait(cell, 0, 0);
}
const inner = (now) => rest(now) ?? 1, cell = new Int32Array(new SharedArrayBuffer(4));
const outer = (now) => inner(now) + 1;
%NeverOptimizeFunction(rest);
for (const f of [inner, outer]) %PrepareFunctionForOptimization(f);
outer(false); %OptimizeFunctionOnNextCall(outer); outer(false); outer(true);"""


def blank(line):
    is_text = max(line, default=0) < 0x80 or len(re.findall(rb"[ -~]", line)) > 48
    return re.sub(rb"[!-~]", b" ", line) if is_text and re.search(rb"[a-z]\0?[a-z]", line) else line


def blank_sources(scene, target):
    """Node's own modules are constants of its binary. Only where their lines end is kept."""
    maps = (line.split() for line in open(f"/proc/{target.pid}/maps"))
    constants = [range(*(int(end, 16) for end in span.split("-")))
                 for span, rights, _, _, inode, *_ in maps if inode != "0" and "w" not in rights]
    for start, lines in scene["memory"].items():
        if any(int(start, 16) in span for span in constants):
            lines[:] = [blank(bytes.fromhex(line)).hex() for line in lines]


def save(snapshot, name):
    script = snapshot.procs.folder / "waits.js"
    script.write_text(WAITS)
    target = snapshot.procs.target([*node_command(BUILDS[name])[:-1], script], ready=False)
    own = json.loads(target.line())
    snapshot.tick("waits", target).update(stack=own)
    blank_sources(snapshot.scenes[-1], target)
    target = snapshot.procs.target(node_command(BUILDS[name]))
    expected = snapshot.hit("deep", target, lambda: target.send("deep"))
    expected.update(reason="wrong map", stack=json.loads(target.line()))
    blank_sources(snapshot.scenes[-1], target)
