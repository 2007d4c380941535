"""Drives the commands that run until they are stopped: `top` in tmux, and `serve` over HTTP."""
import http.client
import re
import shlex
import subprocess

from harness import ENVIRONMENT, PATIENCE, VMSCOPE, Tracer, eventually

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

    def __init__(self, folder, pid, *flags, size=(110, 24), env=None):
        self.folder = folder
        top = shlex.join([VMSCOPE, "top", "-p", str(pid), *map(str, flags)])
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
        pids = [word for target in targets for word in ("-p", target.pid)]
        argv = [VMSCOPE, "serve", *pids, "--listen", "127.0.0.1:0", *flags]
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


def ask(port, path):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    connection.request("GET", path)
    return connection


def answer(connection):
    response = connection.getresponse()
    result = response.status, response.read()
    connection.close()
    return result
