"""What sampling costs node and Java, with and without --native, and how soon that starts."""
import subprocess

from bench_attach import slowest_start
from bench_sampling import ours
from deopt_vms import java, node
from twins import KINDS, work_of


def rows(procs):
    subprocess.run(["javac", "-d", procs.folder, KINDS / "Kinds.java"], check=True)
    for name, argv in [("node 26", [node("26"), KINDS / "kinds.js"]),
                       ("Java 25", [java("25"), "-Xbatch", "Kinds"])]:
        yield from slowest_start(procs, name, argv, ["stacks --native"], 500)
        yield from ours(procs, name, argv, work_of(10, ["calls", "library"]), most_mb=None)
