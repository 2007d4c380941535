"""Makes top.png and flame.png in the given folder, from real runs. Run it with `make pictures`."""
import html
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from browser import open_browser
from harness import WORKLOADS, Processes, vmscope
from live import Terminal

COLUMNS, ROWS = 110, 21
STYLES = {1: "font-weight:bold", 2: "opacity:.6", 7: "background:#d8dee9;color:#1b1f27",
          32: "color:#8fd07a", 33: "color:#ebcb8b", 36: "color:#6cc6d9"}
PAGE = """<meta charset=utf-8><pre style="display:inline-block;margin:0;padding:14px;
background:#1b1f27;color:#d8dee9;font:15px/19px 'DejaVu Sans Mono'">%s</pre>"""


def as_html(screen):
    """What `tmux capture-pane -e` gives, with its colours."""
    codes, spans = set(), []
    for escape, text in re.findall(r"(?:\x1b\[([\d;]+)m)?([^\x1b]*)", screen.rstrip("\n")):
        for code in map(int, filter(None, escape.split(";"))):
            if code == 0:
                codes = set()
            elif 30 <= code <= 39:
                codes = {kept for kept in codes if kept < 30}
            codes.add(code)
        style = ";".join(STYLES.get(code, "") for code in codes)
        spans.append(f'<span style="{style}">{html.escape(text)}</span>')
    return PAGE % "".join(spans)


def record(folder):
    with Processes(folder) as procs:
        target = procs.target(["/usr/bin/python3.11", "shop.py"], cwd=WORKLOADS)
        with Terminal(folder, target.pid, "--rate", 4999, size=(COLUMNS, ROWS)) as top:
            top.wait(r" in (1[7-9]|[2-9]\d) s$")
            screen = top.text("-e", "-N")
        done = vmscope("stacks", "-p", target.pid, "-d", 6, "--rate", 999,
                       "-o", folder / "flame.svg")
        assert done.returncode == 0, done.stderr
    (folder / "top.html").write_text(as_html(screen), encoding="utf-8")


def main(images):
    images.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        record(folder)
        with open_browser(folder / "profile") as browser:
            for page, element in [("top.html", "pre"), ("flame.svg", "svg")]:
                browser.get((folder / page).as_uri())
                picture = browser.find_element("css selector", element).screenshot_as_png
                small = subprocess.run(["pngquant", "--strip", "--nofs", "128", "-"], input=picture,
                                       stdout=subprocess.PIPE, check=True).stdout
                (images / page).with_suffix(".png").write_bytes(small)


main(Path(sys.argv[1]))
