"""Services with many workers: one of our own, and real servers whose workers come and go."""
import collections
import http.client
import socket
import time

from harness import PATIENCE, WORKLOADS, eventually
from inspect_target import clocks_of

SCRIPTS = WORKLOADS / "services"
WORKERS = ["/usr/bin/python3.11", SCRIPTS / "workers.py"]
REQUESTS_PER_WORKER = 20
REQUEST_SECONDS = 0.025  # so each of two workers lives for a second


def order(master, line):
    return list(map(int, master.go(line).split()))


def await_clocks(tracer, count):
    eventually(lambda: len(clocks_of(tracer.pid)) == count)


class WebServer:
    def __init__(self, procs, cgroup):
        self.socket = procs.folder / "web.sock"
        with (procs.folder / "web.log").open("ab") as log:
            self.master = procs.target(cgroup.command(self.argv()), ready=False, stderr=log,
                                       env={"REQUESTS": str(REQUESTS_PER_WORKER),
                                            "PYTHONDONTWRITEBYTECODE": "1"})
        eventually(self.socket.exists)

    def ask(self):
        link = http.client.HTTPConnection("shop")
        with socket.socket(socket.AF_UNIX) as link.sock:
            link.sock.settimeout(PATIENCE)
            eventually(lambda: not link.sock.connect_ex(str(self.socket)))
            link.request("GET", "/", headers={"Connection": "close"})
            return link.getresponse().read()


class Gunicorn(WebServer):
    function = "handle"

    def argv(self):
        return ["gunicorn", "-w", 2, "--max-requests", REQUESTS_PER_WORKER, "--preload",
                "-b", f"unix:{self.socket}", "--pythonpath", SCRIPTS, "shop:application"]


class Puma(WebServer):
    function = "Shop.handle"

    def argv(self):
        config = self.socket.with_name("puma.rb")
        config.write_text("silence_single_worker_warning\nworker_check_interval 1\n")
        return ["puma", "-q", "-w", 2, "-t", "1:1", "--preload", "-C", config,
                "-b", f"unix://{self.socket}", SCRIPTS / "shop.ru"]


def load(ask, workers=5):
    """Asks at a steady pace until so many workers have answered. Gives each one's requests."""
    served = collections.Counter()
    while len(served) < workers:
        served[int(ask())] += 1
        time.sleep(REQUEST_SECONDS)
    return served
