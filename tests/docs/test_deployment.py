import csv
import io
from urllib.parse import urlsplit

import pytest

from tests.docs.machine import Machine
from tests.docs.manual import examples, fill_in, shell
from tests.needs import eventually, free_port, program
from tests.servers import listening, running_postgres
from tests.voices import SAMPLE

DEBIAN, COMPOSE, KEY, RESTORE = examples("docs/deployment.md", "sh")
PASSWORD = "a long enough password\n"
# The image's entry point is 'emotide hub'.
DOCKER = """
docker() {
  [ "$2" = run ] || return 0
  shift 3; [ "$1" != -v ] || { cp "${2%%:*}" authority.crt; shift 2; }
  emotide "$@"
}
"""


@pytest.fixture(scope="module")
def database():
    """A server of its own, since the steps name their role and database."""
    program("openssl"), program("mosquitto_ctrl")
    with running_postgres() as server:
        yield server


def serve(machine, config, command):
    machine.start_broker(config)
    machine.launch("hub", [*command, "--port", str(port := free_port())])
    eventually(lambda: listening(port))
    return f"http://127.0.0.1:{port}"


def wear(code, folder):
    shell(f"emotide agent enrol {code.strip()} --state device --accept-consent", folder)
    shell(f"emotide agent run --state device --input {SAMPLE}", folder)


def timeline(machine, url, data):
    pull = f"EMOTIDE_TOKEN=$(emotide hub token --data {data})\nexport EMOTIDE_TOKEN\n"
    return list(csv.DictReader(io.StringIO(machine.run(f"{pull}emotide timeline P001 --hub {url}"))))


def test_a_debian_server_takes_a_devices_records_and_is_restored_from_the_nights_backup(database, tmp_path):
    address = {"PGHOST": "127.0.0.1", "PGPORT": urlsplit(database.url).port, "PGUSER": "emotide-hub"}
    own = {"HOST=hub.example.org": "HOST=127.0.0.1", "/run/postgresql": "127.0.0.1"}
    own |= {name: program(name) for name in ("createuser", "createdb")}
    with Machine(tmp_path, **address) as server:
        server.run(fill_in(DEBIAN, own), typed=PASSWORD)
        assert server.was_told("enable", "emotide-hub") and server.was_told("enable", "emotide-backup.timer")
        assert "EMOTIDE_HOST:127.0.0.1" in (tmp_path / "etc/caddy/Caddyfile").read_text()
        command = server.unit("emotide-hub")["ExecStart"].split()
        url = serve(server, "etc/mosquitto/conf.d/emotide.conf", command)
        wear(server.run("emotide hub invite P001 --data /var/lib/emotide-hub"), tmp_path)
        assert len(rows := timeline(server, url, "/var/lib/emotide-hub")) == 6

        give, check = KEY.splitlines()
        assert "That is the recovery key" in server.run(check, typed=server.run(give))
        assert server.start("emotide-backup").wait() == 0
        (backup,) = tmp_path.glob("var/backups/emotide/hub-?.zip")
        server.stop("hub")
        assert "https://127.0.0.1/" in server.run(fill_in(RESTORE, {"hub-3.zip": backup.name}))
        server.launch("hub", [*command, "--port", str(urlsplit(url).port)])
        eventually(lambda: listening(urlsplit(url).port))
        assert timeline(server, url, "/var/lib/emotide-hub") == rows


def test_the_compose_steps_make_a_hub_that_takes_records(database, tmp_path):
    data = tmp_path / "data"
    own = {
        "HOST=hub.example.org": "HOST=127.0.0.1",
        "postgresql://emotide:$DATABASE_PASSWORD@127.0.0.1/emotide": database.new_database(),
        "--data /data": f"--data {data}",
        "--broker-ca /": "--broker-ca ",
        " /backups/": " ",
    }
    with Machine(tmp_path) as server:
        server.run(DOCKER + fill_in(COMPOSE, own), folder="deploy", typed=PASSWORD)
        assert (tmp_path / "clone/deploy/hub.zip").exists()
        assert (tmp_path / "clone/deploy/.env").stat().st_mode & 0o077 == 0
        url = serve(server, "clone/deploy/mosquitto.conf", ["emotide", "hub", "serve", "--data", data])
        wear(server.run(f"emotide hub invite P001 --data {data}"), tmp_path)
        assert len(timeline(server, url, data)) == 6
