"""Made-up recordings, for the tests and the benchmark of `vmscope report`."""
import json
import random

from harness import vmscope

UNITS = {"ops": "executions", "calls": "calls", "exits": "exits", "stacks": "samples"}
HOSTILE = ["</script><img src=x onerror=alert(1)>", "]]></svg><script>alert(2)</script>",
           "a\"b'c&amp;d\\", "semi;colon", "new\nline\r\ttab", "\x1b[2J\x1b]0;title\x07\x9b",
           "\u202eright to left", "函数 é 🙂", "not\uffffxml", "%s%n", "long" * 250]


def recording(command, rows, **fields):
    return {"format": 1, "command": command, "source": "sdk", "unit": UNITS[command],
            "exact": True, "lost": 0, "seconds": 2.0, "warnings": [],
            "target": {"pid": 7, "vm": "ruby", "version": "4.0.6", "exit_code": None,
                       "peak_rss_bytes": 15000000},
            **fields, command: rows}


def stack(*frames):
    """From names or (name, line) pairs, outermost first."""
    pairs = [(frame, 1) if isinstance(frame, str) else frame for frame in reversed(frames)]
    return [{"name": name, "file": "cart.rb", "line": line} for name, line in pairs]


def side_exit(op, count, *frames, reason=None, truncated=False):
    return {"reason": reason, "op": op, "count": count, "stack": stack(*frames),
            "truncated": truncated}


def sample(count, *frames):
    return {"count": count, "stack": stack(*frames), "truncated": False}


def call(name, count, total_ns, self_ns, file="fib.lua", line=1):
    return {"name": name, "file": file, "line": line, "builtin": False, "count": count,
            "total_ns": total_ns, "self_ns": self_ns}


def exits(**fields):
    return recording("exits", [
        side_exit("opt_plus", 600, "main", ("checkout", 9), ("total", 3)),
        side_exit("send", 250, "main", ("walk", 20), ("walk", 20), ("walk", 21)),
        side_exit("opt_plus", 100, "main", ("total", 3)),
        side_exit("getivar", 50, ("tax", 30), truncated=True)], **fields)


def many_stacks(count, depth=12):
    """Distinct stacks that share their outer frames, with a few hot ones and a long tail."""
    rng = random.Random(count)
    rows = []
    for number in range(count):
        names = [f"f{level}_{rng.randrange(1 + level * level // 4)}" for level in range(depth - 1)]
        rows.append(sample(1 + 10000 // (number + 1), *names, f"leaf{number}"))
    return recording("stacks", rows, source="sample", exact=False)


def save_many_stacks(path, count, depth):
    """The same, a row at a time: half a million deep stacks would not fit in Python's memory."""
    rng = random.Random(count)
    levels = [[json.dumps(stack(f"f{level}_{number}")[0])
               for number in range(1 + level * level // 4)] for level in range(depth - 1)][::-1]
    with open(path, "w") as out:
        out.write(json.dumps(recording("stacks", [], source="sample", exact=False))[:-2])
        for number in range(count):
            frames = [json.dumps(stack(f"leaf{number}")[0]), *map(rng.choice, levels)]
            out.write(f'{"," if number else ""}\n{{"count": {1 + 10000 // (number + 1)}, '
                      f'"stack": [{", ".join(frames)}], "truncated": false}}')
        out.write("]}\n")
    return path


def save(folder, document, name="recording.json"):
    path = folder / name
    path.write_text(json.dumps(document), encoding="utf-8")
    return path


def report(*args):
    done = vmscope("report", *args)
    assert done.returncode == 0, done.stderr
    assert all(line.startswith("vmscope: note: ") for line in done.stderr.splitlines())
    return done.stdout
