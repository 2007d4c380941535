"""At each line of input, compiles, calls and drops N functions, whose names never repeat."""
import sys

made = 0
print("ready", flush=True)
while sys.stdin.readline():
    for made in range(made + 1, made + 1 + int(sys.argv[1])):
        scope = {}
        exec(compile(f"def made{made:0200}(): sum(range(500))", f"chunk{made}", "exec"), scope)
        scope.popitem()[1]()
    print("done", flush=True)
