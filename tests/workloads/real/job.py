"""A job for lxml and numpy. After the line `pairs`, it prints who calls whom."""
import io
import json
import sys
import time

import numpy
from lxml import etree

DOCUMENT = b"<a>%s</a>" % b"".join(b'<b n="%d"><c>%d</c></b>' % (i, i * i) for i in range(500))


def is_odd(_, values):
    return int(numpy.median([int(value) for value in values])) % 2 == 1


def job():
    tree = etree.parse(io.BytesIO(DOCUMENT))
    odd = tree.xpath("//b[odd(@n)]/c", extensions={(None, "odd"): is_odd})
    values = numpy.array([float(node.text) for node in odd])
    numpy.sort(numpy.sin(numpy.outer(values, values)), axis=None)
    etree.tostring(tree)


def note_pair(frame, event, _):
    if event == "call":
        pairs.add((frame.f_back.f_code.co_qualname, frame.f_code.co_qualname))


job()
print("ready", flush=True)
for line in sys.stdin:
    pairs, end = set(), time.thread_time() + 1.5
    sys.setprofile(note_pair if line.strip() == "pairs" else None)
    job()
    while not pairs and time.thread_time() < end:
        job()
    sys.setprofile(None)
    print(json.dumps(sorted(pairs)), flush=True)
