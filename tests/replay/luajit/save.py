"""LuaJIT's scenes: each of scenes.lua, and an exit as LuaJIT's own event has it."""
import json

from luas import LUAJITS, SCRIPTS

BUILDS = {str(build): build for build in LUAJITS}


def save(snapshot, name):
    luajit, script = BUILDS[name].make(snapshot.procs.folder), SCRIPTS / "stock_exits.lua"
    snapshot.parked([*luajit, SCRIPTS / "scenes.lua"])
    target = snapshot.procs.target([*luajit, script])
    expected = snapshot.hit("exit", target)
    stack = json.loads(target.line())[0]
    # The event has a stale line for the innermost frame.
    stack[0][2] = script.read_text().splitlines().index("    return 0.5") + 1
    expected.update(op="KNUM", stack=stack)
