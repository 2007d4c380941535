"""A busy little program for the pictures in the README."""
import difflib
import json
import random
import statistics
import textwrap
import time
from fractions import Fraction

WORDS = "red green small large wooden steel chair table lamp shelf".split()


def load_order():
    items = [{"name": " ".join(random.sample(WORDS, 3)), "cents": random.randrange(100, 9999)}
             for _ in range(12)]
    return json.loads(json.dumps(items, indent=1))


def price(items):
    return sum(Fraction(item["cents"], 100) * Fraction(119, 100) for item in items)


def recommend(items):
    return difflib.get_close_matches(items[0]["name"], [item["name"] for item in items[1:5]])


def render_invoice(items):
    return textwrap.fill(", ".join(item["name"] for item in items), 40)


def checkout():
    items = load_order()
    return price(items), recommend(items), render_invoice(items)


def report(totals):
    return statistics.stdev(totals)


def serve():
    while True:
        # The mix drifts, so that the rows of `top` have a history.
        totals = [checkout()[0] for _ in range(4)]
        for _ in range(int(time.time()) % 6 * 4):
            report(totals)


print("ready", flush=True)
serve()
