"""Lua's scenes: each of scenes.lua, as the debug library has it."""
from luas import LUAS, SCRIPTS

BUILDS = {str(build): build for build in LUAS}


def save(snapshot, name):
    snapshot.parked([*BUILDS[name].make(snapshot.procs.folder), SCRIPTS / "scenes.lua"])
    if BUILDS[name].kind != "Debian 12":  # these differ only in how the state is found
        snapshot.scenes = snapshot.scenes[::3]
