"""run.py SECONDS NAME...: runs each fuzzer on a CPU of its own, and says what it found.

Under build/fuzz, corpus/NAME keeps the inputs for the next run and NAME.log has the output. An
input that fails is saved as NAME-KIND-HASH; give it to bin/NAME to see the failure again.
"""
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import seeds
from harness import BUILD

FOLDER = BUILD / "fuzz"
HANG_SECONDS = 60


def start(name, seconds):
    corpus = FOLDER / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(getattr(seeds, name)()):
        (corpus / f"seed{number}").write_bytes(seed)
    with (FOLDER / f"{name}.log").open("w") as log:
        return subprocess.Popen(
            [FOLDER / "bin" / name, corpus, f"-max_total_time={seconds}", "-print_final_stats=1",
             f"-timeout={HANG_SECONDS}", f"-artifact_prefix={FOLDER}/{name}-"],
            stdout=log, stderr=log, env={"UBSAN_OPTIONS": "print_stacktrace=1",
                                         "ASAN_OPTIONS": "quarantine_size_mb=32",
                                         "FUZZ_VMS": ":".join(seeds.REAL_VMS), **os.environ})


def finish(name, fuzzer):
    _, status, usage = os.wait4(fuzzer.pid, 0)
    log = FOLDER / f"{name}.log"
    text = log.read_text(errors="replace")
    runs, edges = (["?", *re.findall(pattern, text)][-1]
                   for pattern in (r"executed_units: (\d+)", r" cov: (\d+)"))
    print(f"{name:10} {usage.ru_utime + usage.ru_stime:6.1f} s of CPU {runs:>10} inputs "
          f"{edges:>6} edges  {f'FAILED: see {log}' if status else 'ok'}", flush=True)
    return status


if __name__ == "__main__":
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        statuses = list(pool.map(lambda name: finish(name, start(name, int(sys.argv[1]))),
                                 sys.argv[2:]))
    sys.exit(any(statuses))
