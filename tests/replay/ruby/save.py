"""Ruby's scenes: those of places.rb, interpreted or compiled, an opcode, and an exit of a JIT."""
from harness import ON_ARM64
from rubies import SCRIPTS, ruby

BUILDS = ["3.1", "3.1-yjit", "3.1-musl", "3.1-linked", "3.2", "3.3-debian", "3.3-stripped-yjit",
          "3.4", "3.4-yjit", "4.0", "4.0-stripped-yjit", "4.0-zjit",
          *["3.3-rebuilt-yjit"] * ON_ARM64]
SEARCH = '$stdout.syswrite "ready\\n"; def search = "x" * 99 + "zy" =~ /(x+x+)+\\1y/; search'
EXIT = """def add(n) = n + 1
def buy(n) = add(n)
100.times { buy(1) }
$stdout.syswrite "ready\\n"
$stdin.gets
buy(2**62 - 1)"""


def save(snapshot, build):
    jit = build[-4:] if build.endswith("jit") else None
    eager = [f"--{jit}-call-threshold=1"] if jit else []
    snapshot.parked([*ruby(build, "", *eager)[:-1], SCRIPTS / "places.rb"])
    target = snapshot.procs.target([*ruby(build, "")[:-1], "-e", EXIT if jit else SEARCH])
    if jit:
        snapshot.hit("exit", target).update(op="opt_plus", stack=[
            ["Object#add", "-e", 1], ["Object#buy", "-e", 2], ["<main>", "-e", 6]])
    else:
        snapshot.tick("opcode", target, "ops").update(op="opt_regexpmatch2",
                                                      function=["Object#search", "-e", 1])
    if "rebuilt" in build:  # all would not fit; the exit is among these
        snapshot.scenes = snapshot.scenes[::-3]
