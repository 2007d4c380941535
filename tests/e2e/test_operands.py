"""What an exit's instruction met, on workloads that feed it known classes."""
import json

import pytest

import luas
import phps
from harness import PHP_JIT, totals, vmscope
from matrix import each
from places import HERE, line_of
from rubies import WITH_JIT, ruby


def exits(procs, argv):
    target = procs.target(argv)
    tracer = procs.attach("exits", target, "--exact")
    said = target.go()
    return tracer.report(), said


def met(report, op, script, mark):
    return totals((row for row in report["exits"] if row["op"] == op
                   and row["stack"][0]["line"] == line_of(script, mark)),
                  lambda row: tuple(row["operands"]))


def test_zjit_has_exactly_the_classes_that_were_fed(procs):
    report, said = exits(procs, ruby("4.0-zjit", HERE / "operands.rb", stats=True))
    assert met(report, "opt_plus", "operands.rb", "add") == {
        ("Integer", "Float"): 300, ("Integer", "Rational"): 100, ("Integer", "Integer"): 50}
    assert met(report, "opt_send_without_block", "operands.rb", "measure") == {
        (f"Shape{i}", "area"): 10 for i in range(30)}
    own = {name: count for name, count in json.loads(said).items()
           if count and name.startswith("exit_")}
    assert report["jit_reasons"] == own and sum(own.values()) == report["events"]
    (saved := procs.folder / "saved.json").write_text(json.dumps(report))
    assert json.loads(vmscope("report", saved, "--format", "json").stdout) == report
    text = vmscope("report", saved).stdout
    assert "saw 3 classes: Float 66.7%, Rational 22.2%, Integer 11.1%" in text
    assert "exit_guard_type_failure" in text


@each(WITH_JIT)
def test_yjit_has_the_classes_that_were_fed(procs, build):
    report, _ = exits(procs, ruby(f"{build.make}-yjit", HERE / "operands.rb"))
    assert met(report, "opt_plus", "operands.rb", "add")["Integer", "Integer"] == 50
    shapes = met(report, "opt_send_without_block", "operands.rb", "measure")
    assert shapes.items() <= {(f"Shape{i}", "area"): 10 for i in range(30)}.items()
    assert shapes or build.version != "3.1"  # later ones call the method without an exit
    assert "jit_reasons" not in report


@pytest.mark.parametrize("name", ["3.4-yjit", "4.0-yjit"])
def test_yjits_own_reasons_are_those_of_the_window(procs, name):
    report, said = exits(procs, ruby(name, HERE / "operands.rb", stats=True))
    reasons, own = report["jit_reasons"], json.loads(said)
    assert reasons["opt_plus_overflow"] == own["opt_plus_overflow"] == 50
    # The VM's timer may interrupt compiled code, also just outside the workload's two readings.
    assert all(name.endswith("_interrupted") or name == "opt_plus_overflow" for name in reasons)


def test_an_instance_variable_and_a_singleton_are_named(procs):
    script = procs.folder / "ivar.rb"
    script.write_text("""class Box; def set = @size = 1; end
        box, frozen = Box.new, Box.new.extend(Comparable).freeze
        100.times { box.set }; $stdout.syswrite("ready\\n"); $stdin.gets
        7.times { frozen.set rescue nil }; $stdout.syswrite("done\\n"); $stdin.gets""")
    rows = exits(procs, ruby("4.0-zjit", script))[0]["exits"]
    assert [(row["count"], row["operands"], row["member"]) for row in rows
            if row["op"] == "setinstancevariable"] == [(7, ["Box", "@size"], "@size")]


@each(phps.BUILDS)
def test_php_has_exactly_the_types_that_were_fed(procs, build):
    report, _ = exits(procs, [*build.make(procs.folder), *PHP_JIT, "-dopcache.jit_hot_side_exit=0",
                              HERE / "operands.php"])
    assert met(report, "ZEND_ADD", "operands.php", "add") == {("int", "float"): 30,
                                                              ("int", "string"): 10}
    assert met(report, "ZEND_INIT_METHOD_CALL", "operands.php", "measure") == {
        ("Circle", "area"): 20}


@each(luas.LUAJITS)
def test_luajit_has_the_types_of_its_stack_and_of_its_snapshot(procs, build):
    report, _ = exits(procs, [*build.make(procs.folder), HERE / "operands.lua"])
    assert met(report, "TGETV", "operands.lua", "load") == {("table", "number"): 30 + 10}
    assert met(report, "ADDVV", "operands.lua", "add") == {("number", "number"): 30 + 10 + 20}
