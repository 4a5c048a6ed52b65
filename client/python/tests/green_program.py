"""usage: green_program.py gevent|eventlet SCENARIO ADDRESS

Runs a scenario with the library's patches, which come after the client is made, as in a worker of
gunicorn --preload. Once patched, a thread is a greenlet.
"""

import asyncio
import os
import resource
import sys
import threading
import time

import stampede

library, scenario, address = sys.argv[1:]
client = stampede.Client(address)
if library == "gevent":
    from gevent import monkey

    monkey.patch_all()
else:
    import eventlet

    eventlet.monkey_patch()


def report(**options):
    try:
        print(client.sign("jwt", b"a", **options).hex(), flush=True)
    except stampede.Error as error:
        print(error.reason or error.code.name, flush=True)


def start(work):
    greenlet = threading.Thread(target=work)
    greenlet.start()
    return greenlet


def crowd():
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
    for greenlet in [start(report) for _ in range(300)]:
        greenlet.join()


def stalled():
    waiting = start(report)
    time.sleep(0.1)
    report(timeout=0.1)
    waiting.join()


def fork():
    report()
    if (child := os.fork()) == 0:
        report()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    report()


globals()[scenario]()
assert asyncio._get_running_loop() is None
