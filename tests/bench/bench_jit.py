"""Indexing a jitdump against reading it with cat, and how time and memory grow."""
import os
import random
import subprocess
import time

from harness import BUILD, VMSCOPE
from jitfiles import V8, Dump
from measure import Row, interleave, ratios

BYTES = int(os.environ.get("JITDUMP_BYTES", 1 << 30))
BASE = 0x7f0000000000


def write_dump(path, functions, code_size):
    """Like node's: lines, unwinding info and a LOAD for each function, at reused addresses."""
    dump, chance = Dump(reserved=V8), random.Random(5)
    with path.open("wb") as file:
        file.write(dump.header + dump.load(1, BASE - 64, 64, "first"))
        table = dump.lines(0, 0, [(BASE + 64 + 8 * i, i, 1, b"/srv/app/main.js")
                                  for i in range(20)])
        for i in range(functions):
            address, now = BASE + 64 * chance.randrange(1 << 22), 10**12 + 1000 * i
            file.write(dump.record(2, now, dump.pack("Q", address) + table[24:]) +
                       dump.record(4, now, dump.pack("QQQ", 20, 20, 0) + bytes(24)) +
                       dump.load(now, address, chance.randrange(code_size // 2, code_size * 3 // 2),
                                 f"JS:*function{i} /srv/app/main.js:{i % 999}:1", i))
    return path


def seconds(*argv):
    start = time.perf_counter()
    subprocess.run(argv, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def index(path):
    return [VMSCOPE, "jitdump", path, "--lookup", hex(BASE - 64)]


def peak_bytes(path):
    """Through GNU time: a child of Python would start with Python's own peak."""
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *index(path)], capture_output=True,
                          check=True)
    return int(done.stderr) * 1024


def lookup_ns(count):
    return float(subprocess.check_output([BUILD / "bench" / "jit_lookups", str(count)]))


def rows(procs):
    lookups = interleave({"few": lambda: lookup_ns(10**5), "many": lambda: lookup_ns(10**6)})
    yield Row("jitdump: a lookup among ten times the records / once",
              ratios(lookups["many"], lookups["few"]), most=2)
    functions = BYTES // 2100  # node writes about this much for each
    large = write_dump(procs.folder / "large.dump", functions, 1250)
    small = write_dump(procs.folder / "small.dump", functions // 10, 1250)
    seconds("cat", large, small)
    times = interleave({"cat": lambda: seconds("cat", large),
                        "large": lambda: seconds(*index(large)),
                        "small": lambda: seconds(*index(small))})
    yield Row(f"jitdump: indexing {large.stat().st_size / 2**30:.1f} GB / cat",
              ratios(times["large"], times["cat"]), most=2)
    yield Row("jitdump: ten times the records / once", ratios(times["large"], times["small"]),
              most=12)
    yield Row("jitdump: memory for each function", [peak_bytes(large) / functions], unit="B")
    large.unlink()
    bulky = write_dump(procs.folder / "bulky.dump", functions // 10, 12500)
    yield Row("jitdump: memory with ten times the code bytes / once",
              [peak_bytes(bulky) / peak_bytes(small)], most=1.1)
