"""A small service that never ends, for `make demo`: it prices orders, slowly."""
import itertools
import queue
import threading
import time

BLOCKED = [f"customer {number}" for number in range(0, 20000, 2)]
refunds = queue.Queue()


def is_blocked(order):
    return order["customer"] in BLOCKED


def price(order):
    return sum(item["cents"] * order["quantity"] for item in order["items"])


def new_order(number):
    items = [{"cents": 100 + number % 900} for _ in range(number % 200)]
    return {"customer": f"customer {number * 37 % 20000}", "items": items, "quantity": number % 50}


def save(totals):
    time.sleep(0.002)  # as a database would
    totals.clear()


def refund():
    while True:
        print("refunded", refunds.get())


def serve():
    totals = []
    for order in map(new_order, itertools.count()):
        if not is_blocked(order):
            totals.append(price(order))
        if len(totals) == 50:
            save(totals)


threading.Thread(target=refund, name="refunds", daemon=True).start()
serve()
