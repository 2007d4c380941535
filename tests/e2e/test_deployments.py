"""Targets as production has them: in containers, replaced on disk, wrapped, and run by others."""
import json
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import ENVIRONMENT, PATIENCE, ROOT, VMSCOPE, WORKLOADS, vm
from inspect_target import children_of, has_traps, raised_semaphores
from sources import SCRIPTS, every_source
from toy import assert_exactly

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
ANOTHER = ["setpriv", "--reuid=65533", "--regid=65533", "--clear-groups"]
CAPABILITIES = ["bpf", "perfmon", "sys_ptrace", "dac_read_search", "checkpoint_restore"]
batched = pytest.mark.parametrize("command", ["ops", "calls"])


def trace_one_step(procs, source, target, pid=None, **options):
    tracer = procs.attach(source.command, pid or target, *source.flags, **options)
    assert target.go() == "done"
    source.assert_counted(tracer.report())


@pytest.fixture
def public():
    """A folder that every user can read; the checkout may be under a private home."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


def public_argv(source, public):
    return [shutil.copy(source.program(), public), shutil.copy(SCRIPTS / source.script, public)]


@every_source
@pytest.mark.parametrize("tracer_inside", [False, True])
def test_own_namespaces_and_a_private_mount(procs, tmp_path, source, tracer_inside):
    (tmp_path / "private").mkdir()
    script = 'mount -t tmpfs none private && cp "$1" private/vm && exec private/vm "$2"'
    outer = procs.target(["unshare", "--pid", "--mount-proc", "--kill-child", "sh", "-c", script,
                          "sh", *source.argv()], env={"PYTHONHOME": "/usr"})
    pid, = children_of(outer.pid)
    if not tracer_inside:
        trace_one_step(procs, source, outer, pid)
        return
    tracer = procs.attach(source.command, 1, *source.flags,
                          prefix=["nsenter", "--target", pid, "--pid", "--mount"])
    assert outer.go() == "done"
    os.kill(*children_of(tracer.pid), 15)
    source.assert_counted(tracer.report(interrupt=False))


def test_threads_have_the_ids_of_their_own_namespace(procs):
    outer = procs.target(["unshare", "--pid", "--mount-proc", "--kill-child", vm("toy")])
    tracer = procs.attach("exits", *children_of(outer.pid), "--last", 5)
    outer.go("deep 2 3")
    assert [capture["tid"] for capture in tracer.report()["recent"]] == [1, 1, 1]


@every_source
def test_an_executable_replaced_after_start(procs, tmp_path, source):
    program = shutil.copy(source.program(), tmp_path)
    target = procs.target(source.argv(program))
    os.unlink(program)
    shutil.copy("/bin/true", program)
    trace_one_step(procs, source, target)


@batched
def test_the_vms_library_replaced_after_start(procs, tmp_path, command):
    toy, library = WORKLOADS / "toy", tmp_path / "libtoy.so"
    gcc = ["gcc", f"-I{ROOT}/include", "-o"]
    subprocess.run([*gcc, library, "-fPIC", "-shared", toy / "vm.c", toy / "commands.c"],
                   check=True)
    subprocess.run([*gcc, tmp_path / "toy", toy / "main.c", library], check=True)
    target = procs.target([tmp_path / "toy"])
    library.unlink()
    library.write_text("something else")
    tracer = procs.attach(command, target, "--exact")
    target.go("run 70001")
    assert_exactly(tracer.report(), 70001)


@every_source
def test_a_second_process_on_the_same_binary_is_untouched(procs, source):
    traced, other = procs.target(source.argv()), procs.target(source.argv())
    tracer = procs.attach(source.command, traced, *source.flags)
    assert has_traps(traced.pid) == (source.name != "sample")
    assert not has_traps(other.pid) and raised_semaphores(other.pid) == 0
    assert other.go() == "done"
    assert source.count(tracer.report()) == 0


@every_source
def test_a_wrapper_script_that_execs_the_vm(procs, tmp_path, source):
    wrapper = tmp_path / "wrapper"
    wrapper.write_text('#!/bin/sh\nexec "$@"\n')
    wrapper.chmod(0o755)
    target = procs.target([VMSCOPE, source.command, *source.flags, "-o", "out.json", "--", wrapper,
                           *source.argv()], stderr=subprocess.PIPE)
    while b"vmscope: attached" not in (line := target.stderr.readline()):
        assert line
    assert target.go() == "done" and target.finish() == 0
    report = json.loads((tmp_path / "out.json").read_text())
    source.assert_counted(report)
    assert report["exact"] == (source.name == "sdk")  # only the SDK waits for the tracer


@batched
def test_an_sdk_vm_behind_a_wrapper_is_traced_from_its_first_opcode(procs, command):
    assert_exactly(procs.launch(command, ["env", vm("toy"), "run 5"])[0], 5)


@every_source
def test_children_of_a_supervisor_that_is_no_vm(procs, source):
    shell = procs.target(["sh", "-c", '"$@"; true', "sh", *source.argv()])
    tracer = procs.attach(source.command, shell, *source.flags, "--children")
    assert shell.go() == "done"
    report = tracer.report()
    source.assert_counted(report)
    assert {row["pid"] for row in report[source.command]} == set(children_of(shell.pid))


@every_source
def test_a_reused_pid_is_not_traced(procs, tmp_path, source):
    """The first process does no work, so any that is counted is the second's."""
    target, flags = shlex.join(source.argv()), shlex.join(map(str, source.flags))
    script = f"""
        mkfifo in; {target} <in >said & first=$!; exec 3>in
        until grep -q ready said; do sleep 0.01; done
        {VMSCOPE} {source.command} {flags} -p $first -o out.json 2>log 3>&- & tracer=$!
        until grep -q attached log; do sleep 0.01; done
        kill -STOP $tracer; exec 3>&-; wait $first
        echo $((first - 1)) >/proc/sys/kernel/ns_last_pid; {target} spin >again & second=$!
        until grep -q done again; do sleep 0.01; done
        kill -CONT $tracer; wait $tracer; test $second = $first"""
    subprocess.run(["unshare", "--pid", "--mount-proc", "--kill-child", "sh", "-ec", script],
                   cwd=tmp_path, check=True, env=ENVIRONMENT, timeout=PATIENCE)
    report = json.loads((tmp_path / "out.json").read_text())
    assert report["source"] == source.name and source.count(report) == 0


def with_capabilities(names, public):
    granted = ",".join("+" + name for name in names)
    return [*ANOTHER, f"--inh-caps={granted}", f"--ambient-caps={granted}",
            "sh", "-c", f'shift; exec {shutil.copy(VMSCOPE, public)} "$@"', "sh"]


@every_source
@pytest.mark.parametrize("tracer_is_root", [True, False])
def test_a_target_of_another_user(procs, public, source, tracer_is_root):
    target = procs.target([*NOBODY, *public_argv(source, public)], cwd=public)
    prefix = [] if tracer_is_root else with_capabilities(CAPABILITIES, public)
    trace_one_step(procs, source, target, prefix=prefix)


@pytest.mark.parametrize("missing", CAPABILITIES)
def test_a_missing_capability_is_named(procs, public, missing):
    target = procs.target([*NOBODY, shutil.copy(vm("toy"), public)], cwd=public)
    prefix = with_capabilities(set(CAPABILITIES) - {missing}, public)
    done = subprocess.run([*prefix, "-", "ops", "-p", str(target.pid), "-d", "0.1"], text=True,
                          capture_output=True, env=ENVIRONMENT)
    assert done.returncode == 1 and "CAP_" + missing.upper() in done.stderr, done.stderr


@every_source
def test_a_launched_command_gets_no_descriptor_and_runs_as_sudos_user(procs, public, source):
    tracer = procs.target([VMSCOPE, source.command, *source.flags, "-o", public / "out.json", "--",
                           *public_argv(source, public)], cwd=public,
                          env={"SUDO_UID": "65534", "SUDO_GID": "65534"})
    command = Path("/proc", *map(str, children_of(tracer.pid)))
    status = dict(line.split(":\t", 1) for line in (command / "status").read_text().splitlines())
    assert status["Uid"].split() == status["Gid"].split() == ["65534"] * 4
    assert int(status["CapEff"], 16) == int(status["SigBlk"], 16) == 0
    assert sorted(os.listdir(command / "fd")) == ["0", "1", "2"]
    assert tracer.go() == "done" and tracer.finish() == 0
    source.assert_counted(json.loads((public / "out.json").read_text()))
