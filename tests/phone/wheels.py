"""Checks that the base install needs no compiler on any supported system. It asks the package index.

python -m tests.phone.wheels
"""

import os
import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).parents[2] / "pyproject.toml"
SYSTEMS = {
    "64-bit ARM Linux, from Raspberry Pi OS 12": "aarch64-manylinux_2_36",
    "macOS 14 on ARM": "aarch64-apple-darwin",
    "macOS on x86-64": "x86_64-apple-darwin",
    "Windows on x86-64": "x86_64-pc-windows-msvc",
}


def main(pythons):
    failures = 0
    for python in pythons:
        for name, platform in SYSTEMS.items():
            # Unlike pip, uv judges environment markers for the target and not for this machine.
            command = [sys.executable, "-m", "uv", "pip", "compile", PROJECT, "--only-binary", ":all:"]
            command += [
                "--python-platform",
                platform,
                "--python-version",
                python,
                "--no-annotate",
                "--no-header",
            ]
            # PyAV builds for no older macOS on ARM.
            oldest = {"MACOSX_DEPLOYMENT_TARGET": "14.0"} if platform == "aarch64-apple-darwin" else {}
            done = subprocess.run(command, capture_output=True, text=True, env=os.environ | oldest)
            failures += done.returncode != 0
            verdict = done.stderr.strip() if done.returncode else f"{len(done.stdout.splitlines())} wheels"
            print(f"{name}, Python {python}: {verdict}")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or ["3.11"]))
