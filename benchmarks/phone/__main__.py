"""The phone app against its goals. Every run begins with a first load, consent and voice set-up.

python -m benchmarks.phone [starts] [samples] [microphone] [cpu] [memory] [kills] [journey]
python -m benchmarks.phone journey --browser firefox
"""

import argparse
import sys
import tempfile
from pathlib import Path
from unittest import mock

from benchmarks import day
from benchmarks.phone import parts
from benchmarks.phone.browser import BROWSERS, Phone
from emotide_hub.enrolment import participants
from emotide_hub.web import phone as served
from tests.needs import eventually
from tests.phone.handset import START, Study


def set_up(phone, study):
    with mock.patch.object(served, "Response", wraps=served.Response) as responses:
        phone.open(participants.invite(study.hub, "P001").link)
        phone.tap("Continue")
        phone.tap("I agree")
    size = sum(len(call.args[0]) for call in responses.call_args_list) / 1e6
    parts.report("First load", f"{size:.1f} MB", "40", size < 40)
    phone.run("() => { window.deaf = true }")
    phone.tap("Start talking")
    eventually(lambda: phone.state()["task"])
    phone.feed(parts.talk())
    phone.act("finish_voice")
    phone.act("put_off_voice")
    phone.reopen_microphone(deaf=False)
    phone.listening()
    eventually(lambda: phone.run("() => caches.match('own.zip').then(Boolean)"), START)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help="all, unless named")
    parser.add_argument("--browser", choices=BROWSERS, default="chromium")
    parser.add_argument("--hours", type=float, default=8, help="of audio, fed as fast as the app takes it")
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seconds", type=int, default=200, help="of live sound, over which CPU is measured")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - parts.PARTS.keys():
        parser.error(f"{unknown.pop()} is none of {', '.join(parts.PARTS)}")
    print(f"On {day.MATERIAL}")
    with tempfile.TemporaryDirectory() as name, Study(Path(name, "hub")) as study:
        study.start()
        with BROWSERS[arguments.browser](Path(name), next(parts.spells(1))) as driver:
            phone = Phone(driver, Path(name))
            set_up(phone, study)
            for part in arguments.parts or parts.PARTS:
                parts.PARTS[part](phone, study, arguments)
    return bool(parts.missed)


if __name__ == "__main__":
    sys.exit(main())
