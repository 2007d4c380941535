"""The cost of a hit on Tcl's opcode probe, beside bpftrace and an empty BPF program."""
import contextlib
import ctypes
import os
import re
import shutil
import signal
import struct
import subprocess

from harness import WORKLOADS, vm
from measure import Row, interleave, ratios

SPAN_MS = "700"
SYS_BPF, PROG_LOAD, LINK_CREATE, TYPE_KPROBE, UPROBE_MULTI = 321, 5, 28, 2, 48
RETURN_ZERO = struct.pack("<B7xB7x", 0xb7, 0x95)


def bpf(command, layout, *fields):
    """Bytes among the fields are passed by address."""
    fields = [ctypes.create_string_buffer(f) if isinstance(f, bytes) else f for f in fields]
    attr = struct.pack(layout, *(f if isinstance(f, int) else ctypes.addressof(f) for f in fields))
    fd = ctypes.CDLL(None, use_errno=True).syscall(SYS_BPF, command, attr, len(attr))
    if fd < 0:
        raise OSError(ctypes.get_errno(), "bpf(2) failed; the baseline needs uprobe_multi")
    return fd


def probe_offsets(program):
    """The file offsets of the opcode probe's sites, and of their semaphores."""
    listing = subprocess.check_output(["readelf", "-nlW", program], text=True)
    segments = [[int(n, 16) for n in load]
                for load in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", listing)]
    sites = re.findall(r"inst__start\s+Location: (\w+),.*Semaphore: (\w+)", listing)
    return [[int(text, 16) - start + offset for text in column for offset, start, size in segments
             if 0 <= int(text, 16) - start < size] for column in zip(*sites)]


@contextlib.contextmanager
def empty_program(target):
    sites, semaphores = probe_offsets(target.args[0])
    words = f"{len(sites)}Q"
    program = bpf(PROG_LOAD, "<IIQQ44xI", TYPE_KPROBE, 2, RETURN_ZERO, b"MIT", UPROBE_MULTI)
    link = bpf(LINK_CREATE, "<I4xI4xQQQ8xI4xI4x", program, UPROBE_MULTI, target.args[0].encode(),
               struct.pack(words, *sites), struct.pack(words, *semaphores), len(sites), target.pid)
    yield
    os.close(link)
    os.close(program)


@contextlib.contextmanager
def bpftrace(procs, target):
    script = f"usdt:{target.args[0]}:tcl:inst__start {{ @[str(arg0)] = count(); }}"
    tracer = procs.target(["bpftrace", "-B", "none", "-p", target.pid, "-e",
                           script + ' interval:ms:100 /!@up/ { @up = 1; printf("live\\n"); }'],
                          ready=False, stderr=subprocess.DEVNULL)
    while (line := tracer.line()) != "live":
        assert line, "bpftrace ended before it attached"
    yield
    tracer.send_signal(signal.SIGINT)
    assert b"loadScalar1" in tracer.communicate()[0]


@contextlib.contextmanager
def exact(procs, target):
    tracer = procs.attach("ops", target, "--exact")
    yield
    assert tracer.report()["exact"]


def rows(procs):
    # bpftrace's -p does not confine a uprobe to that process, so no other may run this file.
    private = shutil.copy(vm("tclsh"), procs.folder)

    def seconds_per_round(tracing):
        target = procs.target([private, WORKLOADS / "usdt" / "spin.tcl"])
        with tracing(target):
            rate = float(target.go(SPAN_MS))
        target.finish()
        return 1 / rate

    times = interleave({
        "vmscope": lambda: seconds_per_round(lambda target: exact(procs, target)),
        "bpftrace": lambda: seconds_per_round(lambda target: bpftrace(procs, target)),
        "empty": lambda: seconds_per_round(empty_program),
        "untraced": lambda: seconds_per_round(contextlib.nullcontext),
    })
    for name, most in [("bpftrace", 1), ("empty", 1.25), ("untraced", None)]:
        label = "an empty BPF program" if name == "empty" else name
        yield Row(f"Tcl ops --exact: time against {label}", ratios(times["vmscope"], times[name]),
                  most=most)
