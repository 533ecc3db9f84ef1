"""The agent in a tab: a host that gives the core the browser's storage, clock, microphone and socket."""

import asyncio
import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from emotide.errors import InputError
from emotide.protocol import wire
from emotide_agent.core import page
from emotide_agent.core.commands import Commands, Request
from emotide_agent.core.core import Core
from emotide_agent.core.device import Device
from emotide_agent.core.journal import Journal
from emotide_agent.core.storage import RELEASE
from emotide_agent.core.time import Reading
from emotide_agent.phone import sodium
from emotide_agent.phone.disk import Disk
from emotide_agent.phone.hearing import Hearing, Notes
from emotide_agent.phone.models import PhoneParts
from emotide_agent.phone.releases import Fetcher
from emotide_agent.phone.socket import Socket
from emotide_agent.sync.database import NAME, DatabaseFile
from emotide_agent.sync.identity import Identity, forget
from emotide_agent.system.folder import Folder

log = logging.getLogger(__name__)
NOTES = "phone.json"
SAVE = 10.0  # seconds between saves while no estimate is made


class Facts(msgspec.Struct, frozen=True):
    """What only the page can find out."""

    persistent: bool = True  # the browser has promised to keep the storage
    processing: tuple[str, ...] = ()  # of the sound, which could not be turned off
    battery: int | None = None


class Tab:
    """`left`: the last load was closed or put away, and did not crash. static/agent.js calls the methods."""

    def __init__(self, browser: Any, disk: Disk, *, left: bool, evicted: bool) -> None:
        self._browser, self._disk, self._boot = browser, disk, secrets.token_hex(16)
        identity = Identity.load(disk.path)
        self._folder, self._parts = Folder(disk.path, durable=False), PhoneParts(disk.path, None)
        if left and (journal := self._folder.load(RELEASE, msgspec.json.Decoder(Journal).decode)):
            self._folder.save(RELEASE, msgspec.json.encode(replace(journal, exposed=False)))
        self._notes = self._folder.load(NOTES, msgspec.json.Decoder(Notes).decode) or Notes(evicted=evicted)
        device = Device(self._folder, DatabaseFile(disk.path / NAME, durable=False), self._read())
        core = self._core = Core(device, self._parts, sodium.trust(browser.sodium, identity), live=True)
        self._hearing, self._commands = Hearing(core, self._notes), Commands(self._turn)
        self._facts, self._core_health, core.sync.health = Facts(), core.sync.health, self._health
        self._fetcher: Fetcher | None = None
        self._told: object = None
        self._save_due, self._due = 0.0, asyncio.Event()
        disk.prepare = self._note
        self._socket = Socket(browser, identity, self._news)
        self._link = asyncio.ensure_future(self._sync())

    def sound(self, block: Any, age: float) -> None:
        """16 kHz samples, the last of them `age` seconds old."""
        with self._turn() as core:
            core.tick()
            self._hearing.sound(np.frombuffer(block.to_bytes(), np.float32), core.time.monotonic - age)
            self._hearing.judge()

    def tick(self) -> None:
        with self._turn() as core:
            core.tick()
            self._hearing.wait()
            self._hearing.judge()

    def fault(self, name: str) -> None:
        with self._turn():
            self._hearing.name(name)

    def see(self, hidden: bool, age: float) -> None:
        with self._turn() as core:
            self._hearing.see(hidden, core.time.monotonic - age)
            self._save_due = 0

    def learn(self, facts: str) -> None:
        with self._turn() as core:
            self._facts, before = msgspec.json.decode(facts, type=Facts), self._problems()
            core.battery = self._facts.battery
            if self._problems() != before:
                core.sync.hurry()

    async def call(self, path: str, body: str) -> str:
        """What the wearer's page asks, and its answer as JSON."""
        reply: object = {}
        if path == "act":
            try:
                self._commands.obey(Request.parse(body.encode()))
            except InputError as error:
                reply = {"error": self._core.view.catalogue.say(error)}
            await self._disk.save()
        with self._turn() as core:
            if path == "check":
                self._hearing.check = "waiting"
            elif path == "state":
                phone = {"background": self._notes.background, "check": self._hearing.check}
                fault = None if core.view.hold else self._hearing.fault or core.view.fault
                reply = page.state(core) | {"fault": fault, "phone": phone | {"full": self._disk.full}}
            elif path in page.READS:
                reply = page.READS[path](core)
        return msgspec.json.encode(reply).decode()

    def _read(self) -> Reading:
        elapsed, wall, offset, zone = self._browser.clock()
        return Reading(self._boot, elapsed, wall, offset, zone, kept=True)

    @contextmanager
    def _turn(self) -> Iterator[Core]:
        core = self._core
        with core.at(self._read()):
            yield core
        if core.sync.due:
            self._due.set()
        if self._fetcher and self._fetcher.job is not core.updates.job:
            self._fetcher.task.cancel()
            self._fetcher = None
        if (job := core.updates.job) and not self._fetcher:
            self._fetcher = Fetcher(job, self._turn, self._parts, self._socket, self._disk, self._browser)
        if self._told != (news := (core.view.hold is None, core.view.call)):
            self._told = news
            self._browser.tell(*news)
        if core.estimates or core.time.monotonic >= self._save_due:
            core.estimates.clear()
            self._save_due = core.time.monotonic + SAVE
            self._saving = asyncio.ensure_future(self._disk.save())

    def _note(self) -> None:
        self._hearing.note()
        self._folder.save(NOTES, msgspec.json.encode(self._notes))
        if self._core.sync.leaving:
            self._folder.remove(NOTES)

    def _problems(self) -> list[str]:
        notes, facts = self._notes, self._facts
        unchecked = notes.background is None and self._core.tracker.has_voice
        found = {
            "this phone does not listen in the background": notes.background is False,
            "whether this phone listens in the background is not checked yet": unchecked,
            "the browser may delete its storage": not facts.persistent,
            "the browser deleted an earlier enrolment, with any unsent records": notes.evicted,
            f"the browser keeps {', '.join(facts.processing)} on": bool(facts.processing),
        }
        return [text for text, true in found.items() if true]

    def _health(self) -> wire.Health:
        health = self._core_health()
        problem = "; ".join(filter(None, [health.problem, *self._problems()]))[:500]
        return replace(health, problem=problem or None, disk_full=health.disk_full or self._disk.full)

    def _news(self, version: int | None) -> None:
        with self._turn() as core:
            core.sync.notice(version)

    async def _sync(self) -> None:
        sync = self._core.sync
        while not sync.gone:
            if not sync.due:
                self._due.clear()
                try:
                    await asyncio.wait_for(self._due.wait(), sync.desired.settings.sync_seconds)
                except TimeoutError:
                    sync.hurry()
                continue
            await self._socket.ready.wait()
            try:
                with self._turn():
                    request = sync.request()
                await self._disk.save()
                answer = await self._socket.ask(request, sync.patience)
                with self._turn():
                    sync.answer(answer)
                await self._disk.save()
            except Exception as error:  # the task must outlive whatever went wrong
                if pause := sync.fail(error):
                    log.exception("sync failed")
                    await asyncio.sleep(pause)
        self._socket.close()
        forget(self._disk.path)
        await self._disk.save()
