"""All that a screen, a light or a terminal shows. Its times are monotonic, so it seldom changes."""

from msgspec import Struct

from emotide.language import Catalogue
from emotide.protocol import wire
from emotide_agent.core.permission import Hold
from emotide_agent.core.questionnaires import Agenda
from emotide_agent.core.voice import Progress, Setup
from emotide_agent.core.wearer import Answer


class View(Struct, frozen=True, kw_only=True):
    """The agent's state at one moment, as its wearer should see it."""

    hold: Hold | None  # a host captures only while this is None
    fault: str | None  # the microphone's
    paused_until: float | None  # infinite until resumed
    question: str | None  # names the open prompt
    spoken_at: float | None  # the speech that it is about
    agenda: Agenda
    call: str | None  # a host gets the wearer's attention once for each new value
    answers: tuple[Answer, ...]  # the latest, newest first
    classes: tuple[str, ...]
    settings: wire.Settings
    catalogue: Catalogue  # the wearer's language, in which the settings' texts are already
    consent_version: str
    consented: bool  # to any text
    measures_notice: str | None  # to be shown and acknowledged before the voice is measured
    ends_ms: int | None  # Unix time
    setup: Setup
    task: Progress | None
    reports: int
    health: wire.Health
