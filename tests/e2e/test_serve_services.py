"""`vmscope serve --cgroup`: labels, profiles, the flight recorder and its own limits."""
import gzip
import json
import signal
import time

import pytest

from harness import ROOT, eventually, totals, vm, vmscope
from live import Prometheus, Service, answer, ask, promtool, values
from readers import decode_pprof
from services import WORKERS, order
from toy import expected

TOY = [vm("toy")]


def await_traced(service, command, count, name="web"):
    eventually(lambda: values(service.scrape(), "traced_processes", "service", command=command),
               lambda found: found.get(name, 0) == count)


def samples_of(procs, body):
    """Pairs of labels and a count."""
    (procs.folder / "got.pprof").write_bytes(body)
    profile = decode_pprof(procs.folder / "got.pprof")
    texts = profile["string_table"]
    return [({texts[label["key"][0]]: texts[label["str"][0]] for label in sample["label"]},
             sample["value"][0]) for sample in profile.get("sample", [])]


def recordings(paths):
    return {report["command"]: report for report in
            (json.loads(gzip.open(path).read()) for path in paths)}


def test_services_and_vms_are_apart_and_workers_are_summed(procs, cgroup):
    web, jobs = cgroup.below("web.service"), cgroup.below("other")
    toys = [procs.target(place.command(TOY)) for place in (web, web, jobs)]
    python = procs.target(web.command(WORKERS))
    service = Service(procs, [web], "--cgroup", f"jobs={jobs.path}", "--exact", "--metrics",
                      "calls,exits")
    for toy, rounds in zip(toys, (100, 20, 3)):
        toy.go(f"run {rounds}")
    order(python, "fork 0")
    text = service.scrape()
    promtool("check", "metrics", text=text)
    assert "pid=" not in text
    assert values(text, "calls_total", "service", function="outer") == {"web": 120, "jobs": 3}
    assert values(text, "calls_total", "vm", function="obey") == {"python": 1}
    assert values(text, "traced_processes", "command", service="web") == {
        "calls": 3, "exits": 2, "stacks": 3}
    assert values(text, "exact", "vm", service="web", command="exits") == {"toy": 1}


def test_workers_asked_apart_have_series_that_go_after_them(procs, cgroup):
    first, second = (procs.target(cgroup.command(TOY)) for _ in range(2))
    service = Service(procs, [cgroup], "--exact", "--metrics", "ops", "--per-process",
                      "--linger", 0)
    first.go("run 5")
    second.go("run 9")
    assert values(service.scrape(), "opcodes_total", "pid", opcode="ADD") == {
        str(first.pid): 5, str(second.pid): 9}
    first.finish()
    eventually(lambda: f'pid="{first.pid}"' not in service.scrape())
    assert values(service.scrape(), "opcodes_total", "opcode") == expected("ops", 9)


def test_a_function_that_turns_hot_takes_a_cold_ones_place(procs, cgroup):
    toy = procs.target(cgroup.command(TOY))
    service = Service(procs, [cgroup], "--exact", "--metrics", "calls", "--max-series", 10)
    toy.go("many 300 1000")
    seen, rounds = values(service.scrape(), "calls_total", "function"), 0
    while "inner" not in seen:
        time.sleep(0.2)
        toy.go("run 10")
        rounds += 1
        before, seen = seen, values(text := service.scrape(), "calls_total", "function")
        assert len(seen) == 11 and rounds < 100
        assert all(count >= before.get(name, 0) for name, count in seen.items())
    assert seen["inner"] == 10
    assert values(text, "events_total", "command")["calls"] == 300 * 1000 + 20 * rounds


def test_prometheus_counts_across_a_restart_and_alerts_on_a_storm(procs, cgroup):
    """The rules are the shipped ones, with seconds for minutes. As under systemd, the cgroup goes
    with its service."""
    rules = (ROOT / "packaging" / "alerts.yml").read_text()
    (procs.folder / "rules.yml").write_text(rules.replace("[5m]", "[2s]").replace(": 5m", ": 1s"))
    service = Service(procs, [], "--cgroup", cgroup.path / "web.service", "--metrics", "exits")
    prometheus, total = Prometheus(procs, service, "rules.yml", "200ms"), 0
    for exits in (70, 5):
        web = cgroup.below("web.service")
        toy = procs.target(web.command(TOY))
        await_traced(service, "exits", 1)
        toy.go(f"deep 2 {exits}")
        total += exits
        eventually(lambda: prometheus.query("sum by (service, vm) (vmscope_exits_total)"),
                   lambda found: found == [({"service": "web", "vm": "toy"}, total)])
        web.remove()
        eventually(lambda: [up for _, up in prometheus.query("vmscope_target_up")] == [0])
    assert prometheus.query("sum(resets(vmscope_exits_total[1h]))") == [({}, 0)]
    assert not prometheus.query("ALERTS")
    procs.target(cgroup.below("web.service").command(TOY)).send("deep 2 100000000000")
    (labels, _), = eventually(lambda: prometheus.query('ALERTS{alertstate="firing"}'))
    assert (labels["alertname"], labels["service"]) == ("VmscopeExitStorm", "web")


def test_profiles_are_of_a_whole_service_and_labelled(procs, cgroup):
    web, jobs = cgroup.below("web"), cgroup.below("jobs")
    master, toy = procs.target(web.command(WORKERS)), procs.target(jobs.command(TOY))
    workers = order(master, "fork 2")
    service = Service(procs, [web, jobs], "--metrics", "exits", "--rate", 199)
    order(master, "work 0.3")
    pending = [ask(service.port, f"/debug/pprof/{path}seconds=2")
               for path in ("profile?service=web&", "profile?service=jobs&", "exits?")]
    service.scrape()
    order(master, "work 0.2")
    toy.go("deep 2 17")
    order(master, "end")
    of_web, of_jobs, exits = (samples_of(procs, answer(request)[1]) for request in pending)
    for pid in workers:
        found = [(labels, count) for labels, count in of_web if labels["pid"] == str(pid)]
        assert sum(count for _, count in found) == pytest.approx(0.2 * 199, rel=0.2)
        assert all((labels["service"], labels["vm"]) == ("web", "python") and labels["thread"]
                   for labels, _ in found)
    assert all(labels["service"] == "jobs" for labels, _ in of_jobs)
    assert exits == [({"pid": str(toy.pid), "vm": "toy", "service": "jobs"}, 17)]
    assert service.get("/debug/pprof/profile?service=absent")[0] == 400


def test_the_recorder_writes_the_last_seconds_on_request(procs, cgroup):
    toy, folder = procs.target(cgroup.command(TOY)), procs.folder / "dumps"
    service = Service(procs, [cgroup], "--exact", "--keep", "2s", "--dump-dir", folder)
    toy.go("deep 2 100")
    time.sleep(0.1)  # a twentieth of the time that is kept
    service.scrape()
    time.sleep(2.1)
    toy.go("deep 2 7")
    toy.finish()
    status, body = answer(ask(service.port, "/dump", "POST"))
    paths = body.decode().split()
    assert status == 200 and sorted(paths) == sorted(map(str, folder.iterdir()))
    exits = recordings(paths)["exits"]
    assert totals(exits["exits"], "pid") == {toy.pid: 7} and exits["exact"]
    assert exits["exits"][0]["stack"][0]["name"] == "descend"
    assert all(vmscope("report", path).returncode == 0 for path in paths)
    assert service.get("/dump")[0] == 405
    service.process.send_signal(signal.SIGUSR1)
    eventually(lambda: len(list(folder.iterdir())) == 2 * len(paths))


def test_a_storm_is_recorded_by_itself_and_the_folder_stays_bounded(procs):
    toy, folder = procs.target(TOY), procs.folder / "dumps"
    service = Service(procs, [toy], "--exact", "--metrics", "exits", "--rate", 0, "--keep", "10m",
                      "--dump-dir", folder, "--dump-on-exits", 1000, "--dump-limit", "2K")
    (folder / "vmscope-notes.json.gz").write_bytes(b"x" * 5000)
    toy.go("deep 2 10")
    time.sleep(1.2)
    assert not list(folder.glob("*exits*"))
    toy.go("deep 2 20000")
    service.process.await_log("wrote")
    storm, = folder.glob("*exits*")
    assert 1000 < recordings([storm])["exits"]["events"] <= 20010
    for _ in range(8):
        newest = answer(ask(service.port, "/dump", "POST"))[1].decode().strip()
    assert sum(path.stat().st_size for path in folder.glob("*exits*")) <= 2048
    assert recordings([newest])["exits"]["events"] == 20010
    assert not storm.exists() and (folder / "vmscope-notes.json.gz").exists()


def test_past_its_cpu_it_sheds_calls_first_and_says_so(procs, cgroup):
    toy = procs.target(cgroup.below("web").command(TOY))
    service = Service(procs, [], "--cgroup", cgroup.path / "web", "--exact", "--max-cpu", 0.01)
    toy.go("run 5")
    eventually(lambda: values(service.scrape(), "shed", "command"))
    service.process.await_log("--max-cpu raises")
    assert "service web, calls: shed" in service.process.log
    toy.go("run 900")
    text = service.scrape()
    assert values(text, "calls_total", "function") == expected("calls", 5)
    assert "calls" not in values(text, "exact", "command")
    covered, traced = (values(text, f"{kind}_seconds_total", "command")["calls"]
                       for kind in ("covered", "traced"))
    assert covered < traced and values(text, "gaps_total", "command")["calls"] == 1


def test_past_its_memory_it_sheds_too(procs, cgroup):
    target = procs.target(cgroup.command([vm("named")]))
    service = Service(procs, [cgroup], "--exact", "--metrics", "exits", "--rate", 0,
                      "--max-memory", "32M")
    while not values(service.scrape(), "shed", "command"):
        target.go("1000")
    service.process.await_log("--max-memory raises")


def test_wrong_usage(procs, cgroup):
    for flags, status, words in [
            (["--cgroup", cgroup.below("inner").path], 2, "overlap"),
            (["--cgroup", cgroup.path / "no" / "such"], 1, "there is no cgroup"),
            (["--keep", "10m"], 2, "add --dump-dir"), (["--keep", "soon"], 2, "such as 30s"),
            (["--max-memory", "512"], 2, "with K, M or G"),
            (["--dump-dir", procs.folder / "no" / "such"], 1, "cannot make the folder")]:
        done = vmscope("serve", *cgroup.flags, "--listen", "127.0.0.1:0", *flags)
        assert done.returncode == status and words in done.stderr, done.stderr
