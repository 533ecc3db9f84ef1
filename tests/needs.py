"""What a test needs from the machine. Without it the test skips, except that CI must have every program."""

import os
import shutil
import socket
import time
from pathlib import Path

import pytest


def lacking(reason):
    (pytest.fail if os.environ.get("EMOTIDE_NEED_PROGRAMS") else pytest.skip)(reason)


def program(name):
    folders = [os.environ["PATH"], "/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    path = shutil.which(name, path=os.pathsep.join(folders))
    if path is None:
        lacking(f"{name} is not installed")
    return path


def corpus(name):
    root = os.environ.get("EMOTIDE_CORPORA")
    if not root or not (Path(root) / name).is_dir():
        pytest.skip(f"needs the {name} corpus under EMOTIDE_CORPORA")
    return Path(root) / name


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, seconds=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {condition}"
        time.sleep(0.05)
    return value
