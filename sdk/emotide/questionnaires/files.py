"""An instrument from a file of either kind."""

import re
from pathlib import PurePath

from emotide.errors import InputError
from emotide.questionnaires import fhir, sheet
from emotide.questionnaires.instrument import Instrument

MAX_BYTES = 1_000_000
_JSON = re.compile(rb"[\0\xef\xbb\xbf\xfe\xff\s]*[{\[]")  # after any byte order mark


def parse(data: bytes, name: str) -> Instrument:
    """A FHIR Questionnaire or a sheet. One without a title is called after the file, whose `name` this is."""
    if len(data) > MAX_BYTES:
        raise InputError(f"{name} is larger than the limit of {MAX_BYTES:,} bytes")
    title = PurePath(name).stem
    table = None if _JSON.match(data) else sheet.parse(data, title, name)
    try:
        instrument = table or fhir.parse(data, title)
        instrument.check()
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return instrument
