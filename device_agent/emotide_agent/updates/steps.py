"""The steps of the core's update job that every host takes alike. A host does the waiting between them."""

import logging
from collections.abc import Sequence

from emotide.errors import ModelError
from emotide.model import Model
from emotide.protocol import wire
from emotide.protocol.statements import Release
from emotide.state import Report
from emotide_agent.core.updates import Updates
from emotide_agent.updates import trial
from emotide_agent.updates.parts import Requests

log = logging.getLogger(__name__)


def fetch(updates: Updates, requests: Requests[None], answer: wire.Answer | None) -> wire.ChunkRequest | None:
    """Within a turn: takes the last answer, and gives what to ask next, or None once the parts are whole."""
    if isinstance(answer, wire.Chunk):
        updates.setback(None)
    try:
        return requests.send(answer)
    except StopIteration:
        updates.fetched()
        return None


def compare(
    release: Release,
    result: trial.TrialResult,
    model: Model,
    reports: Sequence[Report],
    classes: Sequence[str],
) -> tuple[list[bool], list[bool]]:
    """Which held-out reports the model in use and the new one get right, where the two can be compared."""
    if result.manifest and result.manifest.space == model.space and not release.rollback:
        return trial.held_out(model, reports, classes), result.right
    return [], []


def give_up(updates: Updates, release: Release, error: Exception) -> None:
    if not isinstance(error, ModelError):
        log.error("release %d could not be checked", release.number, exc_info=error)
    updates.failed(error)
