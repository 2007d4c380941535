"""A probe's program can be preempted, so it must not run on a stack that belongs to its CPU."""
import pytest

from inspect_target import bpf_objects_of, described, machine_code
from sources import SOURCES

FINDS_A_PER_CPU_STACK = b"\x65\x4c\x03\x0c\x25"  # add %gs:this_cpu_off, %r9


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
