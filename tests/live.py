"""Drives the commands that run until they are stopped: `top` in tmux, and `serve` over HTTP."""
import http.client
import json
import re
import shlex
import subprocess
import urllib.parse

from harness import (ENVIRONMENT, PATIENCE, ROOT, VMSCOPE, Target, Tracer, eventually, flags_for,
                     read_line)

LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')
# A name, and how it is spelt where control characters must not act.
HOSTILE = {
    "</script><img src=x onerror=alert(1)>": "</script><img src=x onerror=alert(1)>",
    'a"b\\c;d\'} 9': 'a"b\\c;d\'} 9',
    "two\nlines": "two\\nlines",
    "\x1b[2J\x1b]0;owned\x07": "\\x1b[2J\\x1b]0;owned\\x07",
    "%s%n héllo→世界": "%s%n héllo→世界",
}


class Terminal:
    """`vmscope top` under a shell in a tmux server of its own. To be used in a `with`."""

    def __init__(self, folder, target, *flags, size=(110, 24), env=None):
        self.folder = folder
        top = shlex.join([VMSCOPE, "top", *flags_for(target), *map(str, flags)])
        settings = [f"{name}={value}" for name, value in {"NO_COLOR": "", **(env or {})}.items()]
        script = (f"echo before; stty -g > stty.before; env {shlex.join(settings)} {top}; "
                  "status=$?; stty -g > stty.after; echo status $status; exec cat")
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1], "-c", folder,
                  "sh", "-c", script)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tmux("kill-session")

    def tmux(self, *args):
        argv = ["tmux", "-u", "-f", "/dev/null", "-S", self.folder / "tmux", *args]
        return subprocess.run(list(map(str, argv)), check=True, stdout=subprocess.PIPE,
                              encoding="utf-8", env={**ENVIRONMENT, "LC_ALL": "C.UTF-8"}).stdout

    def text(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def show(self, variable):
        return self.tmux("display-message", "-p", "#{%s}" % variable).strip()

    def pid(self):
        shell = self.show("pane_pid")
        with open(f"/proc/{shell}/task/{shell}/children") as children:
            return int(children.read())

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def wait(self, *patterns):
        """The screen, once it matches every pattern."""
        return eventually(self.text, lambda text: all(re.search(p, text, re.M) for p in patterns))


class Service:
    """`vmscope serve` on a free port of the loopback."""

    def __init__(self, procs, targets, *flags):
        named = [word for target in targets for word in flags_for(target)]
        argv = [VMSCOPE, "serve", *named, "--listen", "127.0.0.1:0", *flags]
        self.process = Tracer(list(map(str, argv)), stderr=subprocess.PIPE, bufsize=0,
                              env=ENVIRONMENT)
        procs.started.append(self.process)
        self.process.await_attached()
        self.port = int(re.search(r"http://127\.0\.0\.1:(\d+)/", self.process.log)[1])

    def get(self, path):
        return answer(ask(self.port, path))

    def scrape(self):
        status, body = self.get("/metrics")
        assert status == 200
        return body.decode()


def ask(port, path, method="GET"):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    connection.request(method, path)
    return connection


def answer(connection):
    response = connection.getresponse()
    result = response.status, response.read()
    connection.close()
    return result


def values(text, metric, label, **wanted):
    """A metric's series that are not zero, by one label."""
    found = {}
    for labels, value in re.findall(r"^vmscope_%s\{(.*)\} (\S+)$" % metric, text, re.M):
        labels = {name: json.loads(f'"{spelt}"') for name, spelt in LABEL.findall(labels)}
        if float(value) and all(labels[name] == str(want) for name, want in wanted.items()):
            assert labels[label] not in found
            found[labels[label]] = float(value)
    return found


def promtool(*args, text=None):
    done = subprocess.run(["promtool", *map(str, args)], input=text, capture_output=True,
                          encoding="utf-8", timeout=PATIENCE)
    assert done.returncode == 0, done.stdout + done.stderr


class Prometheus:
    """A real one, which scrapes a service."""

    def __init__(self, procs, service, rules=ROOT / "packaging" / "alerts.yml", interval="1s"):
        (procs.folder / "config.yml").write_text(json.dumps({
            "global": {"scrape_interval": interval, "evaluation_interval": interval},
            "rule_files": [str(rules)],
            "scrape_configs": [{"job_name": "vmscope",
                                "static_configs": [{"targets": [f"127.0.0.1:{service.port}"]}]}]}))
        process = Target(["prometheus", "--config.file=config.yml", "--storage.tsdb.path=data",
                          "--web.listen-address=127.0.0.1:0"], cwd=procs.folder, bufsize=0,
                         stderr=subprocess.PIPE)
        procs.started.append(process)
        log = ""
        while "ready to receive" not in log or "Listening on" not in log:
            line = read_line(process.stderr)
            assert line, log
            log += line
        self.port = int(re.search(r'"Listening on" address=127\.0\.0\.1:(\d+)', log)[1])

    def query(self, text):
        """Pairs of labels and a value."""
        body = answer(ask(self.port, "/api/v1/query?query=" + urllib.parse.quote(text)))[1]
        return [(found["metric"], float(found["value"][1]))
                for found in json.loads(body)["data"]["result"]]
