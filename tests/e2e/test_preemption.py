"""A probe's program can be preempted, so it must not run on a stack that belongs to its CPU."""
import ctypes
import os
import re
import struct

import pytest

from inspect_target import LIBBPF, bpf_objects_of, described, machine_code
from sources import SOURCES

FINDS_A_PER_CPU_STACK = b"\x65\x4c\x03\x0c\x25"  # add %gs:this_cpu_off, %r9
PERF_EVENT = 7


def test_a_program_without_the_tail_call_does_get_a_per_cpu_stack():
    """The control: the bytes above are what this kernel emits, if it has such stacks at all.

    It is a sampler's kind of program, since the newest kernels exempt probes themselves.
    """
    program = [(0xb7, 0, 0), (0x7b, 10, -64), (0x95, 0, 0)]  # r0 = 0; *(r10 - 64) = r0; exit
    code = b"".join(struct.pack("BBhi", *instruction, 0) for instruction in program)
    descriptor = LIBBPF.bpf_prog_load(PERF_EVENT, b"control", b"GPL", code,
                                      ctypes.c_size_t(len(program)), None)
    assert descriptor >= 0
    held = bpf_objects_of(os.getpid())
    control, = (entry for key, entry in described("prog").items() if key in held)
    found = FINDS_A_PER_CPU_STACK in machine_code(control)
    os.close(descriptor)
    release = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    assert found == (release >= (6, 13))


@pytest.mark.parametrize("env", [{}, {"VMSCOPE_LINKS": "perf"}, {"VMSCOPE_TAIL_CALL": "live"}],
                         ids=["default", "perf", "live"])
@pytest.mark.parametrize("source", [source for source in SOURCES if source.name in ("sdk", "usdt")],
                         ids=lambda source: source.name)
def test_no_probe_has_a_per_cpu_stack(procs, source, env):
    target = procs.target(source.argv())
    tracer = procs.attach(source.command, target, *source.flags, env=env)
    held = bpf_objects_of(tracer.pid)
    probes = [entry for key, entry in described("prog").items()
              if key in held and entry["type"] == "kprobe"]
    assert probes
    for probe in probes:
        assert FINDS_A_PER_CPU_STACK not in machine_code(probe), probe["name"]
    assert target.go() == "done"
    source.assert_counted(tracer.report())
