"""A folder that stands in for a Debian machine, so that the steps which set one up can run in a test.

Paths move into the folder and ports to free ones. Packages, accounts and systemd are stand-ins; the command,
the broker, the database and the files in deploy/ are real.
"""

import configparser
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.docs import manual
from tests.needs import free_port, program

STAND_INS = """
apt-get() { :; }; useradd() { :; }; chown() { :; }; timedatectl() { :; }
python3() { ln -s "$ENVIRONMENT" "${@: -1}"; }
pip() { grep -q "^$(grep -oP '(?<=\\[)\\w+' <<< "$2") = " "$PROJECT"; }
install() { command install $(sed -E 's/-o [^ ]+//' <<< "$*"); }
sudo() { [ "$1" != -u ] || shift 2; "$@"; }
runuser() { PGUSER=$2 "${@:4}"; }
systemctl() { echo "$@" >> "$ROOT/systemctl"; }
"""
FOLDERS = "etc/caddy etc/default etc/mosquitto/conf.d etc/systemd/system opt var/lib/mosquitto"


class Machine:
    def __init__(self, root, **variables):
        self.root, self.processes, self._aliases = root, {}, ""
        self.ports = {port: str(free_port()) for port in ("1883", "8883")}
        self.variables = variables | {"ROOT": root, "ENVIRONMENT": sys.prefix}
        self.variables["PROJECT"] = manual.ROOT / "pyproject.toml"
        for folder in [*FOLDERS.split(), "clone/deploy"]:
            (root / folder).mkdir(parents=True)
        for source in manual.ROOT.glob("deploy/[!.]*"):
            copy = root / "clone/deploy" / source.name
            copy.write_text(self.moved(source.read_text()))
            copy.chmod(source.stat().st_mode)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for name in list(self.processes):
            self.stop(name)

    def moved(self, text):
        text = text.replace("listener 8883", "listener 8883 127.0.0.1").replace("/opt/emotide/bin/pip", "pip")
        text = re.sub(r"\b[18]883\b", lambda port: self.ports[port[0]], text)
        return re.sub(r"(?<![\w/])/(etc|opt|var)/", lambda path: f"{self.root}{path[0]}", text)

    def run(self, steps, *, folder=".", typed=""):
        """Aliases last from one call to the next, as in a reader's shell."""
        steps = self.moved(steps)
        script = f"{STAND_INS}\n{self._aliases}\n{steps}"
        self._aliases += "".join(re.findall(r"(?m)^alias .*\n", steps))
        return manual.shell(script, self.root / "clone" / folder, typed=typed, **self.variables)

    def was_told(self, verb, unit):
        lines = (self.root / "systemctl").read_text().splitlines()
        return any({verb, unit} <= set(line.split()) for line in lines)

    def unit(self, name):
        unit = configparser.ConfigParser(interpolation=None)
        unit.read_string((self.root / f"etc/systemd/system/{name}.service").read_text())
        return unit["Service"]

    def start(self, name, options="", **variables):
        """What the installed unit runs."""
        line = self.unit(name)["ExecStart"].replace("$OPTIONS", options).replace("$$", "$").replace("%%", "%")
        return self.launch(name, shlex.split(line), **variables)

    def start_broker(self, config):
        user = "user root\n" if os.geteuid() == 0 else ""  # or it could not read the folder
        (path := self.root / "broker.conf").write_text(user + Path(self.root, config).read_text())
        self.launch("mosquitto", [program("mosquitto"), "-c", path])

    def launch(self, name, command, **variables):
        environment = manual.environment(**self.variables | variables)
        self.processes[name] = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL)
        return self.processes[name]

    def stop(self, name):
        process = self.processes.pop(name)
        process.terminate()
        return process.wait()
