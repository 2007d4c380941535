"""Each way to install, used from outside the checkout. The machine itself is left as it was."""
import json
import os
import re
import shutil
import subprocess

import pytest

from harness import BUILD, ENVIRONMENT, ROOT, WORKLOADS, totals, vm, vmscope
from roots import DEBIAN_13
from toy import assert_exactly

OUTSIDE_MAKE = {name: value for name, value in ENVIRONMENT.items()
                if name not in ("MAKEFLAGS", "MAKELEVEL", "MFLAGS")}


def run(*argv, cwd="/", **env):
    done = subprocess.run(list(map(str, argv)), cwd=cwd, env={**OUTSIDE_MAKE, **env},
                          capture_output=True, encoding="utf-8", stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def make(folder, *args):
    run("nice", "make", "-s", f"-j{os.cpu_count()}", "-C", folder, *args)


def version():
    return re.fullmatch(r"vmscope (\d+\.\d+\.\d+)\n", vmscope("--version").stdout)[1]


def assert_traces(launcher, toy, folder):
    for command in ("ops", "calls"):
        report = folder / f"{command}.json"
        run(*launcher, command, "-o", report, "--", toy, "run 500")
        assert_exactly(json.loads(report.read_text()), 500)


def install_on_paper(deb, state, scratch):
    """What apt would do on a system that has the lists of `scripts/debian-root`, and no package."""
    places = {"Etc::SourceList": state / "sources.list", "Etc::SourceParts": state / "parts",
              "Etc::PreferencesParts": state / "parts", "State::Lists": state / "lists",
              "State::status": state / "status", "Cache": scratch}
    return run("apt-get", "--simulate", "--no-install-recommends", "install", deb,
               *(f"-oDir::{name}={path}" for name, path in places.items())).stdout


def commands():
    listed = vmscope("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listed.splitlines()]


def options(command):
    return set(re.findall(r"^ {2,6}(?:-., )?(--[a-z-]+)", vmscope(command, "--help").stdout, re.M))


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    make(ROOT, "install", f"PREFIX={folder}")
    return folder


def test_a_clone_builds_installs_and_traces(tmp_path):
    run("git", "-c", "safe.directory=*", "clone", "-q", ROOT.as_uri(), tmp_path / "clone")
    make(tmp_path / "clone", "install", f"PREFIX={tmp_path}/prefix")
    shutil.rmtree(tmp_path / "clone")
    assert_traces([tmp_path / "prefix/bin/vmscope"], vm("toy"), tmp_path)


def test_the_deb_installs_traces_and_purges(tmp_path):
    """dpkg gets a root of its own, with this machine's list of packages to check Depends by.
    Debian 13's libraries have other names, so apt resolves them there too."""
    make(ROOT, "deb")
    deb, root = BUILD / f"vmscope_{version()}_amd64.deb", tmp_path / "root"
    assert "libbpf1" in run("dpkg-deb", "--field", deb, "Depends").stdout
    assert "invalid" not in run("dpkg-deb", "--field", deb, "Maintainer").stdout
    assert "Inst vmscope" in install_on_paper(deb, DEBIAN_13.with_suffix(".apt"), tmp_path)
    for folder in ("info", "updates"):
        (root / "var/lib/dpkg" / folder).mkdir(parents=True)
    for file in ("status", "info/format"):
        shutil.copy(f"/var/lib/dpkg/{file}", root / "var/lib/dpkg" / file)
    dpkg = ["dpkg", f"--root={root}", f"--log={tmp_path}/log", "--no-triggers"]
    run(*dpkg, "--install", deb)
    assert_traces([root / "usr/bin/vmscope"], vm("toy"), tmp_path)
    assert "exec /usr/bin/vmscope serve" in (
        root / "lib/systemd/system/vmscope@.service").read_text()
    run(*dpkg, "--purge", "vmscope")
    assert not (root / "usr/bin/vmscope").exists()


def test_the_static_binary_needs_no_other_file(procs, tmp_path):
    """It runs where /usr, /etc and tracefs are empty: no library, locale, compiler or header."""
    make(ROOT, "static")
    binary = shutil.copy(BUILD / "vmscope-static", tmp_path)
    assert os.path.getsize(binary) <= 10_000_000
    hide = ('set -e; for folder in /sys/kernel/tracing /sys/kernel/debug /etc /usr; do '
            'if [ -d $folder ]; then mount -t tmpfs none $folder; fi; done; '
            f'shift; exec {binary} "$@"')
    for command in ("ops", "calls"):
        toy = procs.target([vm("toy")])
        tracer = procs.attach(command, toy, "--exact",
                              prefix=["unshare", "--mount", "sh", "-c", hide, "sh"])
        toy.go("run 500")
        assert_exactly(tracer.report(), 500)


def test_destdir_holds_everything_and_uninstall_empties_it(tmp_path):
    places = [f"DESTDIR={tmp_path}/a b", "PREFIX=/opt/vs"]
    make(ROOT, "install", *places)
    assert "=/opt/vs/include\n" in (tmp_path / "a b/opt/vs/share/pkgconfig/vmscope.pc").read_text()
    make(ROOT, "uninstall", *places)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_pkg_config_builds_a_vm(prefix, tmp_path):
    search = {"PKG_CONFIG_PATH": str(prefix / "share/pkgconfig")}
    assert run("pkg-config", "--modversion", "vmscope", **search).stdout == version() + "\n"
    flags = run("pkg-config", "--cflags", "--libs", "vmscope", **search).stdout.split()
    run("cc", *flags, "-pthread", "-o", tmp_path / "toy", *(WORKLOADS / "toy").glob("*.c"))
    assert_traces([prefix / "bin/vmscope"], tmp_path / "toy", tmp_path)


def test_the_man_page_has_every_command_and_option(prefix):
    page = run("man", "--warnings", "-l", prefix / "share/man/man1/vmscope.1", MANWIDTH="200",
               LC_ALL="C")
    assert not page.stderr
    sections = dict(re.findall(r"^   vmscope (\w+)\n(.*?)(?=^ {0,3}\S)", page.stdout, re.M | re.S))
    assert list(sections) == commands() and {"info", "trace", "top", "serve"} < set(sections)
    for command, text in sections.items():
        assert options(command) - set(re.findall(r"--[a-z-]+", text)) <= {
            "--help", "--usage", "--version"}


def test_bash_completes(prefix):
    def complete(*words):
        script = ('. "$0"; COMP_WORDS=(vmscope "$@"); COMP_CWORD=$#; _vmscope; '
                  'echo "${COMPREPLY[*]}"')
        done = run("bash", "-c", script, prefix / "share/bash-completion/completions/vmscope",
                   *words, PATH=f"{prefix}/bin:{os.environ['PATH']}")
        return set(done.stdout.split())

    assert complete("t") == {"top", "trace"}
    for command in commands():
        assert complete(command, "--") == options(command)
    assert complete("ops", "--format", "s") == {"svg", "speedscope", "stackprof"}
    assert complete("ops", "--source", "=", "u") == {"uprobe", "usdt"}
    assert complete("top", "--view", "e") == {"exits"}
    assert str(os.getpid()) in complete("top", "-p", "")
    assert "bash" in complete("ops", "--", "bas")


def test_the_units_capabilities_reach_another_users_process(procs):
    unit = (ROOT / "packaging/vmscope@.service.in").read_text()
    kept = re.search(r"^CapabilityBoundingSet=(.*)", unit, re.M)[1].lower().split()
    bounds = ",".join(["-all", *(name.replace("cap_", "+") for name in kept)])
    target = procs.target(["/usr/bin/python3.11", "-uc",
                           "def f(): pass\nprint('ready')\ninput()\nf(); f()\nprint()\ninput()"],
                          user=65534, group=65534, cwd="/")
    tracer = procs.attach("calls", target, "--exact",
                          prefix=["setpriv", "--no-new-privs", f"--bounding-set={bounds}"])
    target.go()
    assert totals(tracer.report()["calls"])["f"] == 2


def test_systemd_accepts_the_unit(prefix, tmp_path):
    shutil.copy(prefix / "lib/systemd/system/vmscope@.service", tmp_path)
    (tmp_path / "app.service").write_text("[Service]\nExecStart=/bin/true\n")
    done = run("systemd-analyze", "verify", "--man=no", tmp_path / "vmscope@app.service",
               tmp_path / "app.service")
    assert "vmscope" not in done.stdout + done.stderr
