"""CPython's scenes: the places of places.py, on each release and each way to a thread's state."""
from pythons import HERE, RELEASES, make_python

BUILDS = [*RELEASES, "3.11-lib", "3.11-musl", "3.11-static-stripped", "3.13-debian", "3.14t-lib"]


def save(snapshot, build):
    python = make_python(build, snapshot.procs.folder)
    snapshot.parked([*python.argv, HERE / "places.py", "wait"], env=python.env)
