"""One short run for each adapter, borrowed from its own tests."""
from e2e import (test_dump, test_hotspot, test_php, test_ruby, test_ruby_exits, test_trace,
                 test_v8)
from harness import BUILD, conda, totals


def test_cpython_calls(procs):
    code = "def f(): pass\nfor _ in range(500): f()"
    report, _ = procs.launch("calls", ["/usr/bin/python3.11", "-S", "-c", code])
    assert totals(report["calls"])["f"] == 500 and report["lost"] == 0


def test_waiting_threads(procs):
    test_dump.test_equal_stacks_are_grouped_and_children_are_shown(procs)


def test_ruby_stacks(procs):
    test_ruby.test_a_launched_ruby_is_sampled(procs, "3.1")


def test_yjit_exits(procs):
    test_ruby_exits.test_a_launched_vm_is_traced(procs, "3.4-yjit")


def test_php_stacks(procs):
    test_php.test_a_launched_script_is_sampled(procs, "php8.2")


def test_php_exits(procs):
    test_php.test_a_launched_script_has_every_exit_counted(procs, conda("php-8.5", "php"))


def test_v8_exits(procs):
    test_v8.test_a_launched_node_matches_its_log_from_the_start(procs, "20")


def test_hotspot_exits(procs):
    test_hotspot.test_a_launched_java_matches_its_log_from_the_start(
        procs, BUILD / "kernel" / "classes")


def test_sdk_trace(tmp_path):
    test_trace.test_errors_tail_calls_and_coroutines_keep_the_depth(tmp_path)
