"""Real servers on loopback, for tests and benchmarks. Import the fixtures that a module needs."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from emotide_hub.store.hub import Hub
from tests.needs import eventually, free_port, program


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Process:
    """A Python module, run from the repository's root, that can be killed and started again."""

    def __init__(self, module, *arguments, log=os.devnull):
        self.command, self.log = [sys.executable, "-m", module, *map(str, arguments)], Path(log)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self, **streams):
        with self.log.open("a") as log:
            root = Path(__file__).parents[1]
            self.process = subprocess.Popen(
                self.command, cwd=root, stdin=subprocess.DEVNULL, stdout=log, **streams
            )

    def stop(self):
        self.process.kill()
        self.process.wait()


class Mosquitto(Process):
    """Open to all, unless `settings` (lines of its configuration) say otherwise."""

    def __init__(self, folder, settings="allow_anonymous true\nset_tcp_nodelay true"):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.log = Path(folder, "mosquitto.log")
        self._config = Path(folder, "mosquitto.conf")
        user = "user root\n" if os.geteuid() == 0 else ""  # or it could not read the folder
        self._config.write_text(f"{user}{settings}\nlistener {self.port} 127.0.0.1\n")
        self.command = [program("mosquitto"), "-c", self._config]

    def start(self):
        super().start(stderr=subprocess.STDOUT)
        eventually(lambda: self.process.poll() is not None or listening(self.port))
        assert self.process.poll() is None, self.log.read_text()


class Postgres:
    def __init__(self, port):
        self.url = f"postgresql://postgres@127.0.0.1:{port}/"

    def new_database(self):
        name = f"hub_{secrets.token_hex(4)}"
        self._execute(f"CREATE DATABASE {name}")
        return self.url + name

    def drop(self, url):
        self._execute(f"DROP DATABASE {url.removeprefix(self.url)} WITH (FORCE)")

    def _execute(self, statement):
        with psycopg.connect(self.url + "postgres", autocommit=True) as connection:
            connection.execute(statement)


@contextmanager
def running_postgres(durable=False):
    initdb, control = program("initdb"), program("pg_ctl")
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def call(*command):
            subprocess.run(
                [*command, "-D", "data"], cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL
            )

        call(initdb, "--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-locale", "--no-sync")
        options = f"-p {port} -h 127.0.0.1 -k {folder} -c fsync={durable}"
        call(control, "start", "--wait", "--log=log", "-o", options)
        try:
            yield Postgres(port)
        finally:
            call(control, "stop", "--mode=immediate")


_shared = {}  # a fixture that several modules import would otherwise start a server for each


@pytest.fixture(scope="session")
def postgres_server():
    if _shared:
        yield _shared["postgres"]
        return
    with running_postgres() as _shared["postgres"]:
        yield _shared["postgres"]


@pytest.fixture
def postgres(postgres_server):
    """The address of a new, empty database."""
    url = postgres_server.new_database()
    yield url
    postgres_server.drop(url)  # quicker now than once its files have reached the disk


@pytest.fixture
def mosquitto(tmp_path_factory):
    with Mosquitto(tmp_path_factory.mktemp("mosquitto")) as broker:
        yield broker


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    return request.getfixturevalue("postgres") if request.param == "postgres" else None


@pytest.fixture
def hub(database, tmp_path):
    with Hub.open(tmp_path / "hub", database=database) as opened:
        yield opened
