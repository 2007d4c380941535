"""At each line of input, compiles, calls and drops made0 to made(N-1). madeK is on line K + 1 of
chunkK, and only viaK, which is never freed, calls it."""
import sys

names, callers = int(sys.argv[1]), {}
for k in range(names):
    exec(f"def via{k}(made): made()", callers)
print("ready", flush=True)
while sys.stdin.readline():
    for k in range(names):
        scope = {}
        exec(compile("\n" * k + f"def made{k}(): sum(range(5000))", f"chunk{k}", "exec"), scope)
        callers[f"via{k}"](scope.pop(f"made{k}"))
    print("done", flush=True)
