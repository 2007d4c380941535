"""For gunicorn: a request calls `handle` once, and is answered with the worker's PID."""
import os


def handle():
    return str(os.getpid()).encode()


def application(environment, start_response):
    start_response("200 OK", [])
    return [handle()]
