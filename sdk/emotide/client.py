"""Pull data from a hub, and give it a study's outside outcomes."""

import contextlib
import functools
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, Unpack

import httpx
import msgspec

from emotide.errors import HubError, InputError

if TYPE_CHECKING:
    import pandas

Table = Literal[
    "estimates", "reports", "prompts", "coverage", "analysis", "answers", "measures", "outcomes",
    "consents", "devices", "flags", "notes",
]  # fmt: skip

# A NaN must not become a null, which would remove a value.
_json = functools.partial(json.dumps, allow_nan=False, default=date.isoformat)


class Filters(TypedDict, total=False):
    """Which rows to give. docs/data.md describes each."""

    participant: str | None  # give this or a study
    study: str | None
    since: str | date | None  # ISO 8601, a date or a datetime; without an offset, on the wearer's clock
    before: str | date | None
    by: Literal["raw", "hour", "day", "week"] | None
    detail: bool
    unverified: bool | None  # whether such speech counts; by default it is in raw rows, and in no share


class ImportOptions(TypedDict, total=False):
    """How to read outcomes. docs/analysis.md describes each."""

    skip_unknown: bool
    incomplete: bool
    order: Literal["day", "month", "year"]
    # A sheet's columns, where they are not what they look like.
    participant: str
    date: Sequence[str]
    score: Sequence[str]
    attribute: Sequence[str]
    ignore: Sequence[str]


class Client:
    """A hub's API, as the holder of a token sees it. Every failure raises `HubError`."""

    def __init__(self, url: str, token: str, *, timeout: float = 60) -> None:
        if not re.match(r"https?://[^/]", url):
            raise InputError(f"the hub's address {url!r} must start with https:// or http://")
        if not re.fullmatch(r"[!-~]+", token := token.strip()):
            raise InputError("the API token is empty, or holds characters that no token has")
        self._url = url.rstrip("/")
        headers = {"Authorization": f"Bearer {token}"}
        try:
            self._http = httpx.Client(base_url=f"{self._url}/api/v1/", headers=headers, timeout=timeout)
        except httpx.InvalidURL as error:
            raise InputError(f"the hub's address {url!r} cannot be used: {error}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the connections, as leaving a `with` block does."""
        self._http.close()

    def participants(self) -> list[dict[str, Any]]:
        """Those that the token may see, with their study and the times of end, withdrawal and erasure."""
        with self._get("participants") as response:
            return msgspec.json.decode(response.read())

    def rows(self, table: Table = "estimates", **filters: Unpack[Filters]) -> Iterator[dict[str, Any]]:
        """The rows of a table, streamed."""
        decoder, rest = msgspec.json.Decoder(), b""
        with self._get(table, format="jsonl", **filters) as response:
            for chunk in response.iter_bytes():
                lines, _, rest = (rest + chunk).rpartition(b"\n")
                yield from decoder.decode_lines(lines)

    def frame(self, table: Table = "estimates", **filters: Unpack[Filters]) -> "pandas.DataFrame":
        """The rows as a DataFrame, with `start` and `end` as UTC times. Needs pandas."""
        import pandas

        frame = pandas.DataFrame(self.rows(table, **filters))
        if frame.empty:
            with self._get(table, limit=1, **filters) as response:
                frame = pandas.DataFrame(columns=msgspec.json.decode(response.read())["columns"])
        for column in frame.columns.intersection(["start", "end"]):
            frame[column] = pandas.to_datetime(frame[column], utc=True, format="ISO8601")
        return frame

    def export(
        self,
        table: Table = "estimates",
        *,
        format: Literal["csv", "jsonl", "fhir"] = "csv",
        **filters: Unpack[Filters],
    ) -> Iterator[str]:
        """The text of a file, in pieces."""
        with self._get(table, format=format, **filters) as response:
            yield from response.iter_text()

    def import_outcomes(
        self,
        source: str | Path | Iterable[Mapping[str, Any]],
        *,
        study: str,
        preview: bool = False,
        **options: Unpack[ImportOptions],
    ) -> dict[str, Any]:
        """Import a sheet's file, or rows like those of the `outcomes` table, and say what changed.

        It is all or nothing, and safe to repeat. The token needs the write scope, even for a `preview`.
        """
        try:
            if isinstance(source, str | Path):
                body, kind = Path(source).read_bytes(), "application/octet-stream"
            else:
                body, kind = _json(list(source)).encode(), "application/json"
        except (OSError, TypeError, ValueError) as error:
            raise InputError(f"the outcomes cannot be sent: {error}") from None
        query = {"study": study, "preview": preview, **options}
        with self._ask("POST", "outcomes", query, content=body, headers={"Content-Type": kind}) as response:
            return msgspec.json.decode(response.read())

    def _get(self, path: str, **filters: object) -> contextlib.AbstractContextManager[httpx.Response]:
        return self._ask("GET", path, filters)

    @contextlib.contextmanager
    def _ask(
        self, method: str, path: str, values: Mapping[str, Any], **sent: Any
    ) -> Iterator[httpx.Response]:
        query = {
            name: value.isoformat() if isinstance(value, date) else value
            for name, value in values.items()
            if value is not None
        }
        begun = False
        try:
            with self._http.stream(method, path, params=query, **sent) as response:
                self._check(response)
                begun = True
                yield response
        except httpx.HTTPError as error:
            problem = "broke off its answer, so the data is incomplete" if begun else "is out of reach"
            raise HubError(f"the hub at {self._url} {problem}: {error}") from error

    def _check(self, response: httpx.Response) -> None:
        kind = response.headers.get("content-type", "")
        if response.is_success and ("json" in kind or "csv" in kind):
            return
        with contextlib.suppress(ValueError, KeyError, TypeError):
            raise HubError(f"the hub refused: {msgspec.json.decode(response.read())['detail']}")
        moved = f", pointing to {response.headers['location']}" if response.has_redirect_location else ""
        raise HubError(f"{self._url} does not answer as a hub does: status {response.status_code}{moved}")
