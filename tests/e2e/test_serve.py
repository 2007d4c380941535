"""`vmscope serve`, against promtool, a real Prometheus, and clients that misbehave."""
import gzip
import re
import socket

import pytest

from harness import PATIENCE, ROOT, eventually, read_line, vm, vmscope
from live import HOSTILE, Prometheus, Service, answer, ask, promtool, values
from toy import expected


@pytest.fixture
def toy(procs):
    return procs.target([vm("toy")])


def connect(service, sent=b""):
    client = socket.create_connection(("127.0.0.1", service.port), timeout=PATIENCE)
    client.sendall(sent)
    return client


def test_counts_of_two_processes_are_exact(procs, toy):
    second = procs.target([vm("toy")])
    service = Service(procs, [toy, second, toy], "--exact")
    toy.go("run 1000")
    second.go("run 77")
    second.go("deep 2 5")
    text = service.scrape()
    promtool("check", "metrics", text=text)
    assert values(text, "opcodes_total", "opcode", pid=toy.pid) == expected("ops", 1000)
    assert values(text, "opcodes_total", "opcode", pid=second.pid) == expected("ops", 77)
    assert values(text, "calls_total", "function", pid=toy.pid) == expected("calls", 1000)
    assert values(text, "exits_total", "reason", pid=second.pid, opcode="CALL") == {"overflow": 5}
    assert values(text, "exact", "command", pid=toy.pid) == {"ops": 1, "calls": 1, "exits": 1}
    assert values(text, "probe_seconds_total", "pid", command="exits")[str(second.pid)] > 0


def test_those_that_trap_share_the_budget(procs, toy):
    service = Service(procs, [toy], "--max-overhead", 3)
    assert values(service.scrape(), "overhead_budget_ratio", "command") == {
        "ops": 0.01, "calls": 0.01, "exits": 0.01}
    toy.send("run 100000000000")
    eventually(service.scrape, lambda text: "calls" not in values(text, "exact", "command"))
    text = service.scrape()
    covered, traced = (values(text, f"{kind}_seconds_total", "command")["calls"]
                       for kind in ("covered", "traced"))
    assert covered < traced


def test_samples_are_a_metric_apart_and_take_no_budget(procs):
    target = procs.target(["/usr/bin/python3.11", "-uc", "print('ready')\nwhile True: pass"])
    service = Service(procs, [target])
    assert "has no exits metrics" in service.process.log
    text = eventually(service.scrape, lambda text: values(text, "opcode_samples_total", "opcode"))
    assert not values(text, "opcodes_total", "opcode")
    assert values(text, "overhead_budget_ratio", "command") == {"calls": 0.05}


def test_series_are_capped_and_never_fall(procs, toy):
    service = Service(procs, [toy], "--exact", "--metrics", "calls", "--max-series", 10)
    before, total = {}, 0
    for command, calls in [("run 5", 10), ("many 300 2", 600), ("churn 900 3", 900),
                           ("many 5 1", 5)]:
        toy.go(command)
        now = values(service.scrape(), "calls_total", "function")
        total += calls
        assert sum(now.values()) == total
        assert all(now[name] >= count for name, count in before.items())
        before = now
    assert len(now) == 11 and now["outer"] == 5 and now["other"] >= 292 * 2 + 900


def test_counters_go_on_when_a_session_is_renewed(procs):
    """New names without end fill a session's symbols, and it is replaced."""
    target = procs.target([vm("named")])
    service = Service(procs, [target], "--exact", "--metrics", "exits")
    total = 0
    while values(service.scrape(), "exact", "command"):
        assert total < 1_000_000
        target.go("1000")
        total += 1000
    target.go("7")
    text = service.scrape()
    assert values(text, "exits_total", "reason") == {"type": total + 7}
    assert not values(text, "lost_events_total", "cause")
    assert values(text, "gaps_total", "command") == {"exits": 1}
    covered, traced = (values(text, f"{kind}_seconds_total", "command")["exits"]
                       for kind in ("covered", "traced"))
    missed = float(re.search(r"events of (\S+) s are", read_line(service.process.stderr))[1])
    assert traced - covered == pytest.approx(missed, abs=0.001) and missed > 0


def test_children_count_under_their_parent(procs, toy):
    toy.go("prefork 2")
    service = Service(procs, [toy], "--exact", "--children", "--metrics", "ops")
    toy.go("jobs 6 10")
    assert values(service.scrape(), "opcodes_total", "opcode", pid=toy.pid) == expected("ops", 60)


def test_losses_are_counted(procs, toy):
    service = Service(procs, [toy], "--exact", "--metrics", "calls")
    toy.go("threads 300 10")
    text = service.scrape()
    assert values(text, "lost_events_total", "cause")["thread_limit"] > 0
    assert not values(text, "exact", "command")


def test_hostile_names_stay_text(procs):
    alike = ["x" * 300 + "1", "x" * 300 + "2"]
    target = procs.target([vm("named"), *HOSTILE, *alike])
    service = Service(procs, [target], "--exact")
    target.go()
    text = service.scrape()
    promtool("check", "metrics", text=text)
    assert values(text, "calls_total", "function") == {
        "x" * 200: 2, **dict.fromkeys(HOSTILE.values(), 1)}


def test_the_last_counts_outlive_the_target(procs, toy):
    service = Service(procs, [toy], "--exact", "--linger", 1000)
    assert values(service.scrape(), "target_up", "pid") == {str(toy.pid): 1}
    toy.go("run 9")
    toy.finish()
    text = eventually(service.scrape, lambda text: not values(text, "target_up", "pid"))
    assert values(text, "calls_total", "function") == expected("calls", 9)
    assert service.get("/debug/pprof/profile?seconds=1")[0] == 410
    service.process.terminate()
    assert service.process.wait(PATIENCE) == 0


def test_ends_after_its_targets(procs, toy):
    service = Service(procs, [toy], "--linger", 0)
    toy.finish()
    assert service.process.wait(PATIENCE) == 0


def test_bad_clients_stall_nobody(procs, toy):
    service = Service(procs, [toy], "--exact", "--max-series", 5000)
    toy.go("many 3000 1")
    request = b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n"
    silent = [connect(service, request[:length]) for length in range(len(request))]
    deaf = connect(service, request * 30)  # its replies are more than the socket holds
    for sent in [b"\x00\xff\r\n\r\n", b"GET\r\n\r\n", b"POST /metrics HTTP/1.1\r\n\r\n",
                 b"GET /metrics HTTP/1.1\r\nX: " + b"a" * 17000 + b"\r\n\r\n",
                 b"GET /metrics HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n"]:
        with connect(service, sent) as client:
            assert re.match(rb"HTTP/1\.\d (4\d\d|501) ", client.recv(100))
    connect(service, b"GET /debug/pprof/profile?seconds=1 HTTP/1.1\r\n\r\nmore").close()
    assert service.get("/debug/pprof/profile?seconds=1")[0] == 200
    toy.go("run 1000")
    assert values(service.scrape(), "calls_total", "function")["outer"] == 1000
    silent[5].sendall(request[5:])
    assert silent[5].recv(12) == b"HTTP/1.1 200"
    for client in [*silent, deaf]:
        client.close()
    assert service.get("/nothing")[0] == 404


def test_a_profile_is_taken_while_scrapes_go_on(procs, toy):
    service = Service(procs, [toy], "--metrics", "ops")
    toy.send("run 100000000000")
    pending = ask(service.port, "/debug/pprof/profile?seconds=300")
    status, body = service.get("/debug/pprof/profile?seconds=2")
    assert status == 200
    assert all(word in gzip.decompress(body) for word in (b"outer", b"toy.src", b"nanoseconds"))
    assert values(service.scrape(), "opcodes_total", "opcode")
    for query in ["seconds=0", "seconds=301", "seconds=x", "seconds", f"pid={service.process.pid}"]:
        assert service.get("/debug/pprof/profile?" + query)[0] == 400
    toy.kill()
    assert answer(pending)[0] == 200


def test_prometheus_scrapes_and_answers_a_query(procs, toy):
    service = Service(procs, [toy], "--exact")
    toy.go("run 1234")
    prometheus = Prometheus(procs, service)
    eventually(lambda: prometheus.query("sum(vmscope_opcodes_total)") == [({}, 4 * 1234)])


def test_the_alert_fires_in_a_storm_alone():
    promtool("test", "rules", ROOT / "tests" / "workloads" / "alerts_test.yml")


@pytest.mark.parametrize("flags, words", [
    (["--listen", "localhost"], "numeric address"), (["--listen", ":9477"], "numeric address"),
    (["--listen", "127.0.0.1:70000"], "0 to 65535"), (["--metrics", "ops,"], "--metrics takes"),
    (["--exact", "--max-overhead", "1"], "no overhead limit")])
def test_wrong_usage(toy, flags, words):
    done = vmscope("serve", "-p", toy.pid, *flags)
    assert done.returncode == 2 and words in done.stderr


def test_says_why_it_cannot_start(procs, toy):
    service = Service(procs, [toy], "--metrics", "ops")
    done = vmscope("serve", "-p", toy.pid, "--listen", f"127.0.0.1:{service.port}")
    assert done.returncode == 1 and "Address already in use" in done.stderr
    plain = procs.target(["sh", "-c", "echo ready; read line"])
    done = vmscope("serve", "-p", plain.pid, "--listen", "127.0.0.1:0")
    assert done.returncode == 1 and "no VM that vmscope knows" in done.stderr


def test_it_takes_the_limit_that_it_advises_raising(procs):
    target = procs.target([vm("named"), "a", "b", "c"])
    service = Service(procs, [target], "--exact", "--metrics", "calls", "--max-functions", 2)
    target.go()
    assert values(service.scrape(), "calls_total", "function") == {
        "a": 1, "b": 1, "[other functions]": 1}
    assert "--max-functions raises" in read_line(service.process.stderr)
