"""The builds of PHP, and how to run each as a command or as a server."""
import http.client
import shutil
import socket
import struct
import subprocess
import tempfile
from pathlib import Path

from harness import BUILD, PATIENCE, PHP_JIT, ROOT, WORKLOADS, conda, eventually
from matrix import Build
from roots import DEBIAN_13, debian13

SCRIPTS = WORKLOADS / "php"
ZTS = BUILD / "matrix" / "php-8.4-zts"
OPCACHE = "-dzend_extension=opcache"
TOKENIZER = "-dextension=tokenizer"
LOG_EXITS = "-dopcache.jit_debug=32768"


def stripped(program, folder):
    """A copy, which finds its libraries where the original does."""
    copy = folder / "bin" / "php"
    copy.parent.mkdir()
    (folder / "lib").symlink_to(Path(program).parent.parent / "lib")
    subprocess.run(["strip", "-o", copy, program], check=True)
    return copy


# Each makes the start of a command line, given a scratch folder. OPcache is loaded, and off.
BUILDS = [
    Build("PHP", "8.1", quick=True, make=lambda _: [conda("php-8.1", "php"), "-n", OPCACHE]),
    Build("PHP", "8.2", "Debian 12", quick=True,
          make=lambda _: ["/usr/bin/php8.2", "-n", OPCACHE, TOKENIZER]),
    Build("PHP", "8.4", "Debian 13", quick=True,
          make=lambda _: debian13("php8.4", "-n", OPCACHE, TOKENIZER)),
    Build("PHP", "8.4", "thread-safe", make=lambda _: [ZTS / "bin" / "php", "-n", OPCACHE]),
    Build("PHP", "8.5", quick=True, make=lambda _: [conda("php-8.5", "php"), "-n"]),
    Build("PHP", "8.5", "stripped",
          make=lambda folder: [stripped(conda("php-8.5", "php"), folder), "-n"]),
]


def embedded(folder, script):
    """The command line of a program that runs a script on two threads."""
    host = folder / "threads"
    subprocess.run(["cc", "-o", host, SCRIPTS / "threads.c", f"-L{ZTS / 'lib'}", "-lphp",
                    f"-Wl,-rpath,{ZTS / 'lib'}"], check=True)
    return [host, script]


class Server:
    """A master with one worker, in a root. It serves copies of the workloads."""
    workers = "pm.max_children = 1"
    jit_settings = ()

    def __init__(self, procs, root, version, jit):
        self.folder, self.version = Path(tempfile.mkdtemp(dir="/tmp")), version
        self.folder.chmod(0o755)  # Apache's worker gives up root
        self.pages, self.log = self.folder / "pages", self.folder / "server.log"
        shutil.copytree(SCRIPTS, self.pages)
        settings = [OPCACHE, *([*PHP_JIT, LOG_EXITS, *self.jit_settings] if jit else [])]
        (self.folder / "php.ini").write_text("".join(f"{setting[2:]}\n" for setting in settings))
        with self.log.open("ab") as log:
            self.master = procs.target([ROOT / "scripts" / "in-root", root, *self.configure()],
                                       ready=False, stderr=log, start_new_session=True,
                                       cwd=self.folder, env={"PHP_INI_SCAN_DIR": ""})

    def __enter__(self):
        eventually(self.answers)
        return self

    def __exit__(self, *_):
        self.master.terminate()  # which, unlike a kill, ends the worker too
        self.master.wait(PATIENCE)
        self.logged = self.log.read_text()
        shutil.rmtree(self.folder)

    def answers(self):
        assert self.master.poll() is None, self.log.read_text()
        try:
            return self.get("absent.php") is not None
        except (ConnectionError, FileNotFoundError):
            return False


class Fpm(Server):
    def configure(self):
        (self.folder / "fpm.conf").write_text(f"""[global]
error_log = /dev/null
[pool]
listen = fpm.sock
pm = static
{self.workers}
catch_workers_output = yes
""")
        return [f"php-fpm{self.version}", "--nodaemonize", "--force-stderr",
                "--allow-to-run-as-root",
                "-p", self.folder, "-y", "fpm.conf", "-c", "php.ini"]

    def get(self, page, query=""):
        """One FastCGI request: records of kind 1 (begin), 4 (variables) and 5 (input)."""
        variables = {"SCRIPT_FILENAME": f"{self.pages}/{page}", "REQUEST_METHOD": "GET",
                     "QUERY_STRING": query}
        packed = b"".join(struct.pack(">II", len(name) | 1 << 31, len(value) | 1 << 31)
                          + (name + value).encode() for name, value in variables.items())
        records = [(1, struct.pack(">H6x", 1)), (4, packed), (4, b""), (5, b"")]
        with socket.socket(socket.AF_UNIX) as link, link.makefile("rb") as answer:
            link.settimeout(PATIENCE)
            link.connect(str(self.folder / "fpm.sock"))
            link.sendall(b"".join(struct.pack(">BBHH2x", 1, kind, 1, len(body)) + body
                                  for kind, body in records))
            output = b""
            while head := answer.read(8):
                kind, size, padding = struct.unpack(">xB2xHBx", head)
                output += answer.read(size + padding)[:size * (kind == 6)]
        return output.partition(b"\r\n\r\n")[2].decode()


class Apache(Server):
    def configure(self):
        with socket.create_server(("127.0.0.1", 0)) as unused:
            self.port = unused.getsockname()[1]
        modules = {"mpm_prefork": "mod_mpm_prefork", "authz_core": "mod_authz_core",
                   "php": f"libphp{self.version}"}
        (self.folder / "httpd.conf").write_text("".join(
            f"LoadModule {name}_module /usr/lib/apache2/modules/{file}.so\n"
            for name, file in modules.items()) + f"""Listen 127.0.0.1:{self.port}
ServerName 127.0.0.1
User nobody
Group nogroup
PidFile httpd.pid
ErrorLog {self.log}
DocumentRoot {self.pages}
StartServers 1
MaxRequestWorkers 1
PHPIniDir {self.folder}
SetHandler application/x-httpd-php
""")
        return ["apache2", "-DFOREGROUND", "-d", self.folder, "-f", "httpd.conf"]

    def get(self, page, query=""):
        link = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        link.request("GET", f"/{page}?{query}", headers={"Connection": "close"})
        return link.getresponse().read().decode()


def server(kind, root, version):
    return lambda procs, jit=False: kind(procs, root, version, jit)


SERVERS = [
    Build("PHP", version, f"{release}, {name}", quick=release == "Debian 13",
          make=server(kind, root, version))
    for release, root, version in [("Debian 12", BUILD / "matrix" / "debian-12-php", "8.2"),
                                   ("Debian 13", DEBIAN_13, "8.4")]
    for name, kind in [("FPM", Fpm), ("Apache", Apache)]]
