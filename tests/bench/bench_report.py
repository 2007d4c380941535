"""`vmscope report` on 100,000 distinct stacks: its time against a tenth of them, and the page."""
import os
import subprocess
import time
from functools import partial

from browser import open_browser
from harness import VMSCOPE
from measure import ROUNDS, Row, interleave, ratios
from recordings import many_stacks, save

FORMATS = ["text", "json", "folded", "html", "pprof", "speedscope", "stackprof"]
# Clicks a frame, and answers with the milliseconds until the next picture is on the screen.
ZOOM = """const done = arguments[0], start = performance.now();
    document.querySelectorAll("#frames rect")[3].dispatchEvent(new Event("click", {bubbles: true}));
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));"""


def cpu_to_render(recording, format):
    """Leaves the result beside the recording."""
    process = subprocess.Popen([VMSCOPE, "report", recording, "--format", format,
                                "-o", recording.with_suffix(".out." + format)],
                               stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime


def rows(procs):
    small = save(procs.folder, many_stacks(10_000), "small.json")
    large = save(procs.folder, many_stacks(100_000), "large.json")
    for format in FORMATS:
        times = interleave({path: partial(cpu_to_render, path, format) for path in (small, large)})
        yield Row(f"report, {format}: time for a stack, at 100,000 against 10,000",
                  [ratio / 10 for ratio in ratios(times[large], times[small])], most=1.5)
        if format == "html":
            yield Row("report, html: CPU time for 100,000 stacks", times[large], "s")
    page = large.with_suffix(".out.html")
    yield Row("page of 100,000 stacks: size", [page.stat().st_size / 1e6], "MB")
    opening, zooming = [], []
    with open_browser(procs.folder / "profile") as browser:
        for _ in range(ROUNDS):
            start = time.monotonic()
            browser.get(page.as_uri())
            opening.append(time.monotonic() - start)
            zooming.append(browser.execute_async_script(ZOOM))
    yield Row("page of 100,000 stacks: time to open", opening, "s")
    yield Row("page of 100,000 stacks: time to zoom", zooming, "ms")
