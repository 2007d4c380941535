#!/usr/bin/python3
"""Usage: make-table.py RESULTS README PAGE, or make-table.py arm64 RESULTS README

Rewrites the tables of supported builds from the results of `make test-matrix`: by version in the
README, and build by build in the other page. A table lies between two lines `<!-- matrix -->`.
That of `make test-arm64` lies between two lines `<!-- arm64 -->`, and has more columns.
"""
import json
import re
import sys
from pathlib import Path
from typing import Callable, Iterable, TypedDict

COMMANDS = ["ops", "calls", "exits", "stacks", "trace"]
MORE = {"dump": "dump", "wall": "--wall", "native": "--native"}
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


def cells_by(tests: list[Test], key: Callable[[Test], Cells],
             commands: list[str] = COMMANDS) -> dict[Cells, Cells]:
    ordered = sorted(tests, key=lambda test: (
        test["vm"].lower(), [int(n) for n in re.findall(r"\d+", test["version"])], test["kind"]))
    groups: dict[Cells, list[Test]] = {}
    for test in ordered:
        groups.setdefault(key(test), []).append(test)
    return {name: tuple(cell(own, command) for command in commands) for name, own in groups.items()}


def table(heads: list[str], rows: Iterable[Cells], commands: list[str] = COMMANDS) -> str:
    heads = heads + [f"`{MORE.get(command, command)}`" for command in commands]
    return "".join(f"| {' | '.join(row)} |\n" for row in [heads, ["---"] * len(heads), *rows])


def by_version(tests: list[Test]) -> str:
    """Versions of one VM with the same cells share a row."""
    versions: dict[Cells, list[str]] = {}
    for (vm, version), cells in cells_by(tests, lambda t: (t["vm"], t["version"])).items():
        versions.setdefault((vm, *cells), []).append(version)
    return table(["VM", "Versions"],
                 [(vm, ", ".join(alike), *cells) for (vm, *cells), alike in versions.items()])


def by_build(tests: list[Test], commands: list[str] = COMMANDS) -> str:
    builds = cells_by(tests, lambda test: (
        f"{test['vm']} {test['version']}".removesuffix(" any"), test["kind"]), commands)
    return table(["VM", "Build"], [name + cells for name, cells in builds.items()], commands)


def replace_table(page: Path, text: str, mark: str = "<!-- matrix -->\n") -> None:
    before, _, after = page.read_text(encoding="utf-8").split(mark)
    page.write_text(mark.join([before, f"\n{text}\n", after]), encoding="utf-8")


def main(results: Path, readme: Path, page: Path) -> None:
    tests: list[Test] = json.loads(results.read_text(encoding="utf-8"))
    replace_table(readme, by_version(tests))
    replace_table(page, by_build(tests))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    if sys.argv[1] == "arm64":
        ran = json.loads(Path(sys.argv[2]).read_text(encoding="utf-8"))
        replace_table(Path(sys.argv[3]), by_build(ran, [*COMMANDS, *MORE]), "<!-- arm64 -->\n")
    else:
        main(*map(Path, sys.argv[1:]))
