"""Wall time, CPU time and peak memory of the command on short, long and many files. Unix only."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import soundfile

from benchmarks import day
from emotide import decode
from emotide.audio import RATE

EMOTIDE = Path(sys.executable).with_name("emotide")
# A fresh, small parent: a child's peak memory starts from that of the process that forks it.
MEASURE = """
import os, subprocess, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(status != 0)
"""


def report(name, *arguments, repeats=1):
    runs = [
        subprocess.check_output([sys.executable, "-c", MEASURE, EMOTIDE, *arguments]) for _ in range(repeats)
    ]
    wall, cpu, megabytes = sorted(tuple(map(float, run.split())) for run in runs)[repeats // 2]
    print(f"{name:34}{wall:7.2f} s {cpu:7.2f} CPU s {megabytes:5.0f} MB", flush=True)


def recording(path, hours):
    with soundfile.SoundFile(path, "w", RATE, 1, "PCM_16") as file:
        for spell in day.spells(round(hours * 3600 * RATE / day.SPELL)):
            file.write(spell)
    return path


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, {day.MATERIAL}")
    with tempfile.TemporaryDirectory() as name:
        clip = Path(name, "0.wav")
        soundfile.write(clip, decode.read(day.SAMPLE)[: 5 * RATE], RATE)
        report("--help", "--help", repeats=9)
        report("analyze, 5 s", "analyze", clip, repeats=9)
        report("analyze, 5 s, with a plot", "analyze", clip, "--plot", Path(name, "plot.png"), repeats=3)
        for hours in (0.8, 8):
            report(
                f"analyze, {hours} hours",
                "analyze",
                recording(Path(name, "day.wav"), hours),
                "--format",
                "csv",
            )
        clips = [shutil.copy(clip, Path(name, f"{number}.wav")) for number in range(1, 5_001)]
        for count in (500, 5_000):
            report(f"analyze, {count} files of 5 s", "analyze", *clips[:count], "--format", "csv")
        report("demo --once", "demo", "--once", repeats=3)
        for days in (14, 140) if day.CORPORA else ():
            life = f"--corpus=nemo={day.CORPORA}/nemo", "--wearers=1", f"--days={days}"
            report(f"simulate, {days} days", "simulate", *life)
