"""What sampling and the exit probe cost PHP, on recursion about 30 frames deep."""
from harness import WORKLOADS, conda
from measure import Row, interleave, ratios

FIB = WORKLOADS / "php" / "fib.php"
JIT = ["-dopcache.enable_cli=1", "-dopcache.jit=tracing", "-dopcache.file_update_protection=0"]


def slowdowns(procs, argv, size, cases):
    """One row for each case, a label with vmscope's arguments and the goal."""
    target = procs.target(argv)
    target.go(size)

    def traced(command, *flags):
        tracer = procs.attach(command, target, *flags)
        seconds = float(target.go(size))
        tracer.report()
        return seconds

    times = interleave({None: lambda: float(target.go(size)), **{
        label: lambda args=args: traced(*args) for label, (args, _) in cases.items()}})
    for label, (_, most) in cases.items():
        yield Row(label, ratios(times[label], times[None]), most=most)


def sampling(version):
    return {f"php {version}: stacks, default rate": (["stacks"], 1.01),
            f"php {version}: stacks, 1 kHz": (["stacks", "--rate", 1000], 1.04),
            f"php {version}: ops, 1 kHz": (["ops", "--rate", 1000], 1.04)}


def rows(procs):
    yield from slowdowns(procs, ["php8.2", FIB], "35", sampling("8.2"))
    php = conda("php-8.5", "php")
    yield from slowdowns(procs, [php, FIB], "35", sampling("8.5"))
    yield from slowdowns(procs, [php, *JIT, FIB], "38",
                         {"php 8.5: exits, warm JIT": (["exits", "--exact"], 1.01)})
