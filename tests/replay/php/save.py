"""PHP's scenes: those of parked.php, and an exit of the JIT as PHP's own log has it."""
import re

from harness import PHP_JIT, WORKLOADS, conda

BUILDS = ["8.2", "8.5"]


def save(snapshot, build):
    php = "/usr/bin/php8.2" if build == "8.2" else conda(f"php-{build}", "php")
    snapshot.parked([php, WORKLOADS / "php" / "parked.php"])
    if build != "8.5":
        return
    log, script = snapshot.procs.folder / "jit.log", WORKLOADS / "php" / "exits.php"
    with log.open("wb") as stderr:
        target = snapshot.procs.target(
            [php, *PHP_JIT, "-dopcache.jit_debug=32768", script, "stormy"], stderr=stderr)
    expected = snapshot.hit("exit", target)
    assert target.line() == "done"
    name, file, line = re.search(r"window\n.*?exit \d+ (\S+)\(\) (\S+):(\d+)", log.read_text(),
                                 re.S).groups()
    call = script.read_text().splitlines().index("    branchy(1000, 7);") + 1
    expected["stack"] = [[name, file, int(line)], ["{main}", file, call]]
