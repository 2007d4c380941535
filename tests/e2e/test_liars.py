"""A target that lies cannot crash or hang the tracer, or make it grow without bound."""
import ctypes
import signal
import subprocess
from pathlib import Path

import pytest

from deopt_vms import node
from harness import PHP_JIT, WORKLOADS, conda, eventually, totals, vm
from toy import expected

MOST_BYTES = 256 << 20
LIES = 300  # ROUNDS in liar.c
# Each says "ready" some frames down, and spins there.
PYTHON = """def down(n):
    if n: return down(n - 1)
    print("ready", flush=True)
    while True: pass
down(9)"""
RUBY = """class Deep
  def down(n) = n > 0 ? [1].each { down(n - 1) } : (puts "ready"; $stdout.flush; loop {})
end
Deep.new.down(9)"""
PHP = """function down($n) { if ($n) { yield from down($n - 1); } echo "ready\\n"; for (;;); }
class Deep { static function go() { foreach (down(9) as $_); } }
Deep::go();"""
SAMPLED = {
    "python-3.11": lambda: ["/usr/bin/python3.11", "-c", PYTHON],
    "python-3.14": lambda: [conda("python-3.14", "python3.14"), "-c", PYTHON],
    "ruby-3.1": lambda: ["/usr/bin/ruby3.1", "--disable-gems", "-e", RUBY],
    "ruby-4.0": lambda: [conda("ruby-4.0", "ruby"), "--disable-gems", "-e", RUBY],
    "php-8.2": lambda: ["php8.2", "-n", "-r", PHP],
    "php-8.5": lambda: [conda("php-8.5", "php"), "-n", "-r", PHP],
}
# Each says "ready" some frames down, reads its input, and soon hits a probe.
NODE_EXIT = """const fs = require('fs'), work = (x) => x + x, byte = Buffer.alloc(1);
function down(n) {
  if (n) return down(n - 1);
  fs.writeSync(1, 'ready\\n'); fs.readSync(0, byte); work('a');
}
%PrepareFunctionForOptimization(work); work(1); %OptimizeFunctionOnNextCall(work); work(1);
down(9)"""
RUBY_EXIT = """def work(x) = x + x
def down(n)
  return down(n - 1) if n > 0
  $stdout.syswrite("ready\\n"); $stdin.sysread(1); work(2**62 - 1)
end
100.times { work(1) }; down(9)"""
PHP_EXIT = """<?php function work($list) { $sum = 0; foreach ($list as $x) $sum += $x; }
function down($n) { if ($n) return down($n - 1); echo "ready\\n"; fgetc(STDIN); work([1, 1, 0.5]); }
work(range(1, 1000)); down(9);"""
PYTHON_CALL = """import os
def work(): pass
def down(n):
    if n: return down(n - 1)
    print("ready", flush=True); os.read(0, 1); work()
down(9)"""
TCL_CALL = 'proc work {} {}; work; puts ready; flush stdout; read stdin 1; work'
PROBED = {
    "node-20": ("exits", NODE_EXIT, lambda: [node("20"), "--allow-natives-syntax"]),
    "node-26": ("exits", NODE_EXIT, lambda: [node("26"), "--allow-natives-syntax",
                                             "--no-memory-protection-keys"]),
    "java-17": ("exits", (WORKLOADS / "Surprised.java").read_text(),
                lambda: ["java", "-Xbatch", "-XX:-TieredCompilation", "-Xmx32m", "Surprised"]),
    "ruby-4.0": ("exits", RUBY_EXIT, lambda: [conda("ruby-4.0", "ruby"), "--yjit"]),
    "php-8.5": ("exits", PHP_EXIT, lambda: [conda("php-8.5", "php"), *PHP_JIT]),
    "python-3.11": ("calls", PYTHON_CALL, lambda: ["/usr/bin/python3.11"]),
    "tcl": ("calls", TCL_CALL, lambda: [vm("tclsh")]),
}


@pytest.fixture(scope="module")
def liar(tmp_path_factory):
    library = tmp_path_factory.mktemp("preload") / "liar.so"
    subprocess.run(["gcc", "-O1", "-fPIC", "-shared", "-fno-stack-protector", "-D_GNU_SOURCE",
                    "-o", library, WORKLOADS / "liar.c"], check=True)
    return str(library)


@pytest.mark.parametrize("name", SAMPLED)
def test_cyclic_frames_and_absurd_lengths_in_a_sampled_vm(procs, liar, name):
    target = procs.target(SAMPLED[name](), env={"LD_PRELOAD": liar})
    tracers = [procs.attach("stacks", target, "--rate", 2000),
               procs.attach("ops", target, "--rate", 2000, "--by", "function")]
    target.send_signal(signal.SIGXCPU)
    assert target.line() == "done"
    stacks, ops = (tracer.report() for tracer in tracers)
    for report in stacks, ops:
        assert report["losses"]["read_failed"] > 0
        assert report["tracer_peak_bytes"] < MOST_BYTES
    assert max(len(row["stack"]) for row in stacks["stacks"]) <= 256


def reader_of_stdin(pid):
    """The thread that waits in read(0, ...), or None."""
    return next((int(call.parent.name) for call in Path(f"/proc/{pid}/task").glob("*/syscall")
                 if call.read_text().startswith("0 0x0 ")), None)


@pytest.mark.parametrize("name", PROBED)
def test_cyclic_frames_and_absurd_lengths_at_a_probe(procs, liar, name):
    command, code, argv = PROBED[name]
    script = procs.folder / ("Surprised.java" if name == "java-17" else "script")
    script.write_text(code)
    if name == "java-17":
        subprocess.run(["javac", script], check=True)
    target = procs.target([*argv(), script], env={"LD_PRELOAD": liar})
    tracer = procs.attach(command, target, "--exact")
    reader = eventually(lambda: reader_of_stdin(target.pid))
    ctypes.CDLL(None).tgkill(target.pid, reader, signal.SIGPWR)
    assert target.line() == "stepping"
    assert target.go() == "done"
    report = tracer.report()
    hits = report["events"] + report["lost"] + report["cuts"].get("incidental_exit", 0)
    # A call that seems to come again from the same frame counts once.
    assert hits == LIES and report["lost"] > 0 if command == "exits" else hits > 1
    assert report["tracer_peak_bytes"] < MOST_BYTES


@pytest.mark.parametrize("command,flags", [("ops", []), ("ops", ["--pairs"]), ("calls", [])])
@pytest.mark.parametrize("lie", range(5))
def test_a_forged_block_in_an_sdk_vm(procs, command, flags, lie):
    toy = procs.target([vm("toy")])
    tracer = procs.attach(command, toy, "--exact", *flags)
    toy.go("run 100")
    toy.go(f"lie {lie}")
    report = tracer.report()
    assert report["tracer_peak_bytes"] < MOST_BYTES
    seen, truth = totals(report[command]), expected(command, 100)
    if flags:  # the last opcode has no next
        truth["ADD"] -= 1
    if lie == 0 or command == "ops" and lie > 1:  # it spoils no count
        assert seen == truth
    elif lie == 4:  # it spoils only the names
        assert sum(seen.values()) == sum(truth.values()) and not seen.keys() & truth.keys()
    else:  # the calls are gone, and none is made up
        assert seen == {}
    assert report["exact"] == (lie > 2 or lie == 2 and command == "ops")
