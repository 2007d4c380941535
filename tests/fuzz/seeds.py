"""First inputs for the fuzzers. The function NAME yields those of fuzz_NAME.c."""
import gzip
import json
import opcode
import re
import struct
import subprocess
import tempfile
from pathlib import Path

import recordings
from harness import BUILD, ROOT, WORKLOADS
from jitfiles import Dump
from replay.snapshots import every_snapshot, read_snapshot

REAL_VMS = [str(path) for folder, pattern in [
    ("/usr/bin", "lua5.4"), ("/usr/bin", "python3.11"), ("/usr/bin", "php8.2"),
    ("/usr/lib", "x86_64-linux-gnu/libruby-3.1.so.3.1"),
    ("/usr/lib/jvm", "java-17-openjdk-amd64/lib/server/libjvm.so"),
    (BUILD / "conda", "python-3.1[25]/bin/python3"), (BUILD / "conda", "ruby-*/lib/libruby.so"),
    (BUILD / "conda", "php-*/bin/php"), (BUILD / "conda", "nodejs-26/lib/libnode.so.*")]
    for path in sorted(Path(folder).glob(pattern))]


def adapters():
    for file in range(len(REAL_VMS)):
        for command in range(4):
            for exact in range(2):
                yield bytes([file, command, exact]) + b"".join(
                    bytes([200, 9, phase, 0, 1, 0, 0xff]) for phase in range(8))


def walkers():
    for scene in range(sum(len(read_snapshot(path)) for path in every_snapshot())):
        yield struct.pack("<H", scene) + bytes(range(2, 10))


def jitdump():
    for dump in Dump("<"), Dump(">"), Dump(flags=1):
        lines = [(0x1000, 3, 1, b"a.js"), (0x1008, 4, 1, b"\xff")]
        yield (dump.header + dump.lines(1, 0x1000, lines)
               + dump.load(2, 0x1000, 16, "JS:*hot a.js:3:1") + dump.move(3, 0x1000, 0x2000, 16)
               + dump.load(4, 0x2008, 4, "_ZN3foo3barEv") + dump.record(3, 5))


def perfmap():
    yield b"1000 20 JS:*hot a.js:3:1\r\n\n0x1010 0x8 py::f:/a.py\n2000 1 _ZN3foo3barEv\n"


def usdt_args():
    yield b"8@%rdi -4@16(%rsp) 1@$5"
    yield b"8@main+8(%rip) -2@-8(%rbp,%rax,4) 1@%ah"


def usdt_map():
    text = (ROOT / "docs" / "usdt.md").read_text()
    yield from (value.encode() for value in re.findall(r"--probe '?([^\s'`]+)", text))


def opcodes():
    yield Path(opcode.__file__).read_bytes()
    yield (b'_specializations = {\n    "A": [\n        "A_B",\n    ],\n}\n'
           b"_specialized_opmap = {\n    'A_B': 150,\n}\n"
           b"opmap = {\n    'CACHE': 0,\n    'A': 1,\n}\n")


def sdk_names():
    yield b"".join(struct.pack("<IIHH", 7, 0, len(name), 5) + name + b"a.lua"
                   for name in (b"fib", "héllo!".encode(), b"\xff\0n"))


def names():
    string = struct.pack("<QQQ", 8, 0, 4)
    for adapter in range(7):
        for size in 4, 8, 12, 16, 24:
            parts = [string[:size] if part % 2 else b"\x04\0na\xe9e\x80\xf0" for part in range(8)]
            for order in parts, parts[::-1]:
                yield struct.pack("<BI", adapter, size) + b"".join(
                    bytes([number, len(part)]) + part for number, part in enumerate(order))


def recording():
    stacks = [recordings.sample(3, "main", name[:40]) for name in recordings.HOSTILE[:6]]
    paths = [{**recordings.sample(2, "main", "fib"), "self_ns": 5}]
    recent = [{"id": 1, "time_ns": 5, "tid": 7, **recordings.side_exit("send", 1, "main")}]
    for document in (
            recordings.exits(losses={"map_full": 2}, lost=2, cuts={"depth": 1}, recent=recent),
            recordings.recording("stacks", stacks, rate=99, warnings=["careful"]),
            recordings.recording("calls", [recordings.call("fib", 2, 9, 5)], paths=paths,
                                 covered_seconds=1.0, probe_seconds=0.1),
            recordings.recording("ops", [{"name": "ADD", "next": "RET", "function": "f", "pid": 7,
                                          "tier": "generic", "count": 4}])):
        text = json.dumps(document).encode()
        yield from (text + b" " * spaces for spaces in range(9))  # one for each format
        # Blind mutation seldom makes a number extreme and leaves the rest valid.
        for number in re.finditer(rb'(?<=: )[\d.]+', text):
            for extreme in b"0", b"1e-300", b"1e300", b"%d" % (2**31 - 1), b"%d" % (2**63 - 1):
                yield text[:number.start()] + extreme + text[number.end():]
        yield text + b"\n" + text
        yield gzip.compress(text)


def link(*arguments, source=None):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "seed"
        subprocess.run(["cc", "-Os", "-s", "-Wl,-z,noseparate-code,-z,norelro,-z,noexecstack",
                        f"-I{ROOT / 'include'}", "-o", output, *arguments], input=source,
                       text=True, check=True)
        return output.read_bytes()


def imitation(adapter):
    """A real VM is too large to mutate. This exports every word that its adapter quotes."""
    code = "".join(path.read_text() for path in (ROOT / "user" / "vm" / adapter).glob("*.[ch]"))
    values = {"Py_Version": ".quad 0x030c01f0", "ruby_version": '.asciz "3.4.1"'}
    words = sorted(set(re.findall(r'"([A-Za-z_]\w{5,})"', code)))
    return link("-shared", "-nostdlib", "-x", "assembler", "-", source="".join(
        f".globl {word}\n.type {word}, @function\n{word}: .cfi_startproc\n"
        f"{values.get(word, f'lea .Ltext(%rip), %rax; ret')}\n.cfi_endproc\n"
        f".size {word}, .-{word}\n"
        for word in words) + '.Ltext: .asciz "8.2.7"\n')


def elf():
    yield link(*(WORKLOADS / "toy").glob("*.c"))
    yield link("-shared", "-fPIC", WORKLOADS / "usdt" / "toy.c")
    yield link(WORKLOADS / "dispatch" / "toy.S")
    yield from map(imitation, ["cpython", "ruby", "php", "v8", "hotspot"])
