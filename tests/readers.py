"""Reads vmscope's output formats back."""
import gzip
import re
import subprocess

PPROF_SCHEMA = "/usr/share/gocode/src/github.com/google/pprof/proto"


def run(*argv, **options):
    return subprocess.run(argv, check=True, capture_output=True, **options).stdout.decode()


def folded(text):
    lines = [line.rsplit(" ", 1) for line in text.splitlines()]
    assert len(dict(lines)) == len(lines)
    return {path: int(weight) for path, weight in lines}


def table(text, title):
    """A table's rows, as lists of cells without the bars."""
    body = text.split("\n" + title, 1)[1].split("\n\n")[0].splitlines()[2:]
    return [re.split(r"\s{2,}", re.sub("[█-▏]", " ", line).strip()) for line in body]


def decode_pprof(path):
    """By pprof's own schema."""
    text = run("protoc", f"-I{PPROF_SCHEMA}", "--decode=perftools.profiles.Profile",
               "profile.proto", input=gzip.decompress(path.read_bytes()))
    open_messages = [{}]
    for line in map(str.strip, text.splitlines()):
        if line == "}":
            open_messages.pop()
        elif line.endswith(" {"):
            open_messages[-1].setdefault(line[:-2], []).append({})
            open_messages.append(open_messages[-1][line[:-2]][-1])
        else:
            key, value = line.split(": ", 1)
            assert not key.isdigit(), "a field that the schema does not have"
            open_messages[-1].setdefault(key, []).append(
                int(value) if value.isdigit() else value.strip('"'))
    return open_messages[0]
