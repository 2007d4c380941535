#!/usr/bin/python3
"""Usage: make-table.py RESULTS README PAGE

Rewrites the tables of supported builds from the results of `make test-matrix`: by version in the
README, and build by build in the other page. A table lies between two lines `<!-- matrix -->`.
"""
import json
import re
import sys
from pathlib import Path
from typing import Callable, Iterable, TypedDict

COMMANDS = ["ops", "calls", "exits", "stacks", "trace"]
MARK = "<!-- matrix -->\n"
Cells = tuple[str, ...]


class Test(TypedDict):
    vm: str
    version: str
    kind: str
    sources: dict[str, str]
    passed: bool


def cell(tests: list[Test], command: str) -> str:
    own = [test for test in tests if command in test["sources"]]
    if not all(test["passed"] for test in own):
        return "fails"
    return ", ".join(sorted({test["sources"][command] for test in own}))


def cells_by(tests: list[Test], key: Callable[[Test], Cells]) -> dict[Cells, Cells]:
    ordered = sorted(tests, key=lambda test: (
        test["vm"].lower(), [int(n) for n in re.findall(r"\d+", test["version"])], test["kind"]))
    groups: dict[Cells, list[Test]] = {}
    for test in ordered:
        groups.setdefault(key(test), []).append(test)
    return {name: tuple(cell(own, command) for command in COMMANDS) for name, own in groups.items()}


def table(heads: list[str], rows: Iterable[Cells]) -> str:
    heads = heads + [f"`{command}`" for command in COMMANDS]
    return "".join(f"| {' | '.join(row)} |\n" for row in [heads, ["---"] * len(heads), *rows])


def by_version(tests: list[Test]) -> str:
    """Versions of one VM with the same cells share a row."""
    versions: dict[Cells, list[str]] = {}
    for (vm, version), cells in cells_by(tests, lambda t: (t["vm"], t["version"])).items():
        versions.setdefault((vm, *cells), []).append(version)
    return table(["VM", "Versions"],
                 [(vm, ", ".join(alike), *cells) for (vm, *cells), alike in versions.items()])


def by_build(tests: list[Test]) -> str:
    builds = cells_by(tests, lambda test: (f"{test['vm']} {test['version']}", test["kind"]))
    return table(["VM", "Build"], [name + cells for name, cells in builds.items()])


def replace_table(page: Path, text: str) -> None:
    before, _, after = page.read_text(encoding="utf-8").split(MARK)
    page.write_text(MARK.join([before, f"\n{text}\n", after]), encoding="utf-8")


def main(results: Path, readme: Path, page: Path) -> None:
    tests: list[Test] = json.loads(results.read_text(encoding="utf-8"))
    replace_table(readme, by_version(tests))
    replace_table(page, by_build(tests))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
