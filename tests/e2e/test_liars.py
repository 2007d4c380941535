"""A target that lies cannot crash or hang the tracer, or make it grow without bound."""
import signal
import subprocess

import pytest

from harness import WORKLOADS, conda, vm

MOST_BYTES = 256 << 20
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


@pytest.fixture(scope="module")
def liar(tmp_path_factory):
    library = tmp_path_factory.mktemp("preload") / "liar.so"
    subprocess.run(["gcc", "-O1", "-fPIC", "-shared", "-fno-stack-protector", "-o", library,
                    WORKLOADS / "liar.c"], check=True)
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


@pytest.mark.parametrize("command,flags", [("ops", []), ("ops", ["--pairs"]), ("calls", [])])
@pytest.mark.parametrize("lie", range(5))
def test_a_forged_block_in_an_sdk_vm(procs, command, flags, lie):
    toy = procs.target([vm("toy")])
    tracer = procs.attach(command, toy, "--exact", *flags)
    toy.go("run 100")
    toy.go(f"lie {lie}")
    report = tracer.report()
    assert report["tracer_peak_bytes"] < MOST_BYTES
    if lie < 2:
        assert not report["exact"]
