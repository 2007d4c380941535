"""Linux 6.1 allows a chain of eight BPF functions, reachable or not. Later kernels allow more, so
loading a program does not show that it keeps to that."""
import functools
import re
import struct
import subprocess

import pytest

from harness import BUILD, ROOT

MOST_FRAMES = 8
CALL, LOAD_ADDRESS, OF_A_FUNCTION = 0x85, 0x18, 1


def readelf(flag, path, pattern):
    return re.findall(pattern, subprocess.check_output(["readelf", "-W", flag, path], text=True))


def call_graph(path):
    """Whom each function calls, or hands to a helper."""
    image = path.read_bytes()
    offsets = {name: (int(number), int(offset, 16)) for number, name, offset
               in readelf("-S", path, r"\[ *(\d+)\] (\S+) +\w+ +\w+ (\w+)")}
    symbols = readelf("-s", path, r"\d+: (\w+) +(\w+) (\w+) +\w+ +\w+ +(\w+) ?(.*)")
    text = offsets.get(".text", [None])[0]
    in_text = {int(value, 16): name for value, _, kind, section, name in symbols
               if kind == "FUNC" and int(section) == text}
    graph = {}
    for section_name, (number, offset) in offsets.items():
        listing = "".join(readelf("-r", path, rf"'\.rel{re.escape(section_name)}'.*\n((?:.+\n)+)"))
        relocated = {int(at, 16): symbols[int(symbol, 16)]
                     for at, symbol in re.findall(r"(\w{16})  (\w{8})\w{8} R_", listing)}
        for value, size, kind, section, name in symbols:
            if kind != "FUNC" or int(section) != number:
                continue
            graph[name] = set()
            for at in range(int(value, 16), int(value, 16) + int(size, 0), 8):
                op, registers, _, constant = struct.unpack_from("<BBhi", image, offset + at)
                base = int(relocated[at][0], 16) if at in relocated else at
                if op == CALL and registers >> 4 == OF_A_FUNCTION:
                    if at not in relocated or relocated[at][3] != "UND":
                        graph[name].add(in_text[base + 8 * (constant + 1)])
                elif op == LOAD_ADDRESS and at in relocated and relocated[at][3] == str(text):
                    graph[name].add(in_text[base + constant])
    return graph


@pytest.mark.parametrize("source", sorted(ROOT.glob("bpf/vm/*/*.bpf.c")),
                         ids=lambda path: f"{path.parent.name}/{path.name}")
def test_no_chain_of_calls_is_too_long(source):
    graph = call_graph((BUILD / source.relative_to(ROOT)).with_suffix(".o"))

    @functools.cache
    def longest(name):
        return [name, *max(map(longest, graph[name]), key=len, default=[])]

    chains = [" ".join(longest(name)) for name in graph if len(longest(name)) > MOST_FRAMES]
    assert any(graph.values()) and chains == []
