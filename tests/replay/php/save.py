"""PHP's scenes: each of situations.php, and an exit of the JIT as PHP's own log has it."""
import re

import phps
from harness import PHP_JIT

BUILDS = {str(build): build for build in phps.BUILDS if build.kind != "stripped"}


def save_exit(snapshot, php):
    log, script = snapshot.procs.folder / "jit.log", phps.SCRIPTS / "exits.php"
    with log.open("wb") as stderr:
        target = snapshot.procs.target([*php, *PHP_JIT, phps.LOG_EXITS, script, "stormy"],
                                       stderr=stderr)
    expected = snapshot.hit("exit", target)
    assert target.line() == "done"
    name, file, line = re.findall(r"exit \d+ (\S+)\(\) (\S+):(\d+)",
                                  log.read_text().split("window\n")[1])[0]
    call = script.read_text().splitlines().index("    branchy(1000, 7);") + 1
    expected["stack"] = [[name, file, int(line)], ["{main}", file, call]]


def save(snapshot, name):
    php = BUILDS[name].make(snapshot.procs.folder)
    snapshot.parked([*php, phps.SCRIPTS / "situations.php"])
    save_exit(snapshot, php)
