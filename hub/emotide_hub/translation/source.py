"""The texts that the agent shows a wearer, found in its source, so that no list of them goes stale."""

import functools
import io
import json
import re
from collections.abc import Iterator
from html.parser import HTMLParser
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from babel.messages.extract import extract

TYPED = "A command that the wearer types in the terminal."
_STRING = r'\s*("(?:[^"\\]|\\.)+")'
# Babel's own reader of JavaScript misses a mark inside another's brackets.
_SCRIPT_MARK = re.compile(rf"\bN?_\({_STRING}|\bngettext\({_STRING},{_STRING}")
_LABELS = ("aria-label", "alt", "title", "placeholder")  # as in words.js


class Text(NamedTuple):
    id: str | tuple[str, str]  # the English, or its singular and plural
    place: str
    notes: tuple[str, ...] = ()
    placeholders: bool = True  # in a study's own text, braces are only braces

    @property
    def key(self) -> str:
        return self.id if isinstance(self.id, str) else self.id[0]


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.texts: list[str] = []
        self._wanted = True

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._wanted = tag != "title" and ("translate", "no") not in attrs
        self.texts += [value for name, value in attrs if name in _LABELS and value]

    def handle_endtag(self, tag: str) -> None:
        self._wanted = True

    def handle_data(self, data: str) -> None:
        if self._wanted and data.strip():
            self.texts.append(data.strip())


@functools.cache
def texts() -> list[Text]:
    found: list[Text] = []
    for package in ("emotide_agent", "emotide", "emotide_hub"):
        root = Path(str(resources.files(package)))
        kinds = ("html", "js", "py") if package == "emotide_agent" else ("py",)
        for path in (path for kind in kinds for path in sorted(root.rglob(f"*.{kind}"), reverse=True)):
            found += _read(path, path.relative_to(root.parent).as_posix())
    return found


def _read(path: Path, place: str) -> Iterator[Text]:
    code = path.read_bytes()
    if path.suffix == ".html":
        page = _Page()
        page.feed(code.decode())
        yield from (Text(text, place) for text in page.texts)
    elif path.suffix == ".js":
        for one, singular, plural in _SCRIPT_MARK.findall(code.decode()):
            yield Text(json.loads(one) if one else (json.loads(singular), json.loads(plural)), place)
    elif b"\nfrom emotide.language import" in code:
        for mark, notes in (("_", ()), ("_typed", (TYPED,))):
            for _, id, *_ in extract("python", io.BytesIO(code), {mark: None}):
                yield Text(str(id), place, notes)
