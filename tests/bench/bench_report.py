"""`vmscope report` on 500,000 distinct stacks, 30 deep: its time against a tenth of them, and the
page of that tenth. With BASELINE set to another build of vmscope, also its time against that."""
import os
import subprocess
import time
from functools import partial

from browser import open_browser
from harness import VMSCOPE
from measure import ROUNDS, Row, interleave, ratios
from recordings import save_many_stacks

BASELINE = os.environ.get("BASELINE")
FORMATS = ["text", "json", "folded", "html", "pprof", "speedscope", "stackprof"]
# Clicks a frame, and answers with the milliseconds until the next picture is on the screen.
ZOOM = """const done = arguments[0], start = performance.now();
    document.querySelectorAll("#frames rect")[3].dispatchEvent(new Event("click", {bubbles: true}));
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));"""


def cpu_to_render(recording, format, program=VMSCOPE):
    """Leaves the result beside the recording."""
    process = subprocess.Popen([program, "report", recording, "--format", format,
                                "-o", recording.with_suffix(".out." + format)],
                               stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime


def rows(procs):
    small = save_many_stacks(procs.folder / "small.json", 50_000, 30)
    large = save_many_stacks(procs.folder / "large.json", 500_000, 30)
    for format in FORMATS:
        cases = {path: partial(cpu_to_render, path, format) for path in (small, large)}
        if BASELINE:
            cases[BASELINE] = partial(cpu_to_render, large, format, BASELINE)
        times = interleave(cases)
        large.with_suffix(".out." + format).unlink()
        yield Row(f"report, {format}: CPU time for 500,000 stacks", times[large], "s")
        yield Row(f"report, {format}: that against 50,000",
                  ratios(times[large], times[small]), most=11)
        if BASELINE:
            yield Row(f"report, {format}: that against the baseline",
                      ratios(times[large], times[BASELINE]))
    page = small.with_suffix(".out.html")
    yield Row("page of 50,000 stacks: size", [page.stat().st_size / 1e6], "MB")
    opening, zooming = [], []
    with open_browser(procs.folder / "profile") as browser:
        for _ in range(ROUNDS):
            start = time.monotonic()
            browser.get(page.as_uri())
            opening.append(time.monotonic() - start)
            zooming.append(browser.execute_async_script(ZOOM))
    yield Row("page of 50,000 stacks: time to open", opening, "s")
    yield Row("page of 50,000 stacks: time to zoom", zooming, "ms")
