"""One step for each line of stdin. With an argument it takes one at once; with "spin", forever."""
import sys
import time


def step():
    end = time.process_time() + (2 if sys.argv[1:] == ["once"] else 0.2)
    while time.process_time() < end:
        if sum(-i for i in range(1, 3001)) != -4501500:
            return "wrong"
    return "done"


print(step() if sys.argv[1:] else "ready", flush=True)
while sys.argv[1:] == ["spin"]:
    assert step() == "done"
while sys.stdin.readline():
    print(step(), flush=True)
