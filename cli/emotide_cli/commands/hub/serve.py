"""Run a hub until it is told to stop."""

import argparse
import gc
import signal
import threading

from emotide_cli.actions import say
from emotide_hub.server import running


def serve(arguments: argparse.Namespace) -> None:
    stop = threading.Event()
    options = {
        name: getattr(arguments, name) for name in ("host", "port", "broker", "broker_port", "database")
    }
    with running(arguments.data, pages=not arguments.no_pages, **options) as server:
        gc.freeze()  # or each full collection walks every library's objects, in the middle of a page
        signal.signal(signal.SIGTERM, lambda *_: stop.set())
        if not server.worker.connection.ready.is_set():
            say(f"{server.worker.connection.problem}; trying again")
        print(f"Serving {server.url or 'no pages'}, for devices at {server.broker}", flush=True)
        while not stop.wait(1):  # Windows hears Ctrl-C only between waits
            pass
