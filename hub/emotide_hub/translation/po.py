"""Gettext's .po files: a template goes out, and a checked catalogue comes in."""

import gettext
import hashlib
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec
from babel.messages import Catalog, Message
from babel.messages.pofile import PoFileError, PoFileParser, write_po

from emotide.errors import InputError
from emotide.language import PLURALS, Catalogue, plain
from emotide_hub.enrolment import languages
from emotide_hub.translation.source import TYPED, Text

MAX_BYTES = 1_000_000
MOST_FORMS = 6  # Arabic's
_LINE = re.compile(r'#.*|(?:(?:msgid|msgid_plural|msgctxt|msgstr(?:\[\d\])?) +)?"(?:[^"\\]|\\[\\"nrt])*"|')
_BRACES = re.compile(r"\{\w+\}|[{}]")


def template(texts: Sequence[Text], language: str, earlier: str | None = None) -> bytes:
    """To be filled in. What is still wanted of an `earlier` file is in it already."""
    wanted = Catalog(language.replace("-", "_"), project="emotide", header_comment="", fuzzy=False)
    for text in texts:
        wanted.add(
            text.id, locations=[(text.place, 0)] if text.placeholders else [], auto_comments=text.notes
        )
    if earlier is not None:
        wanted, new = _parse(earlier), wanted
        wanted.update(new, no_fuzzy_matching=True)
    for text in texts:
        if not text.placeholders:
            wanted[text.id].flags &= {"fuzzy"}  # or an editor would take "50% of days" for a format
    file = io.BytesIO()
    write_po(file, wanted, include_lineno=False)
    return file.getvalue()


def decode(data: bytes) -> str:
    if len(data) > MAX_BYTES:
        raise InputError(f"a translation has at most {MAX_BYTES:,} bytes")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("the file is not UTF-8 text: save it as a .po file in UTF-8") from None


def compile(file: str, texts: Sequence[Text]) -> Catalogue:
    """The translations of `texts`. One that is empty, or marked as needing work, is left out."""
    catalog = _parse(file)
    if not catalog.locale_identifier:
        raise InputError("the file's header names no Language: start from the hub's template")
    language, plurals = languages.tag(catalog.locale_identifier), _plurals(catalog)
    messages: dict[str, tuple[str, ...]] = {}
    commands = {plain(text.key): text.key for text in texts if TYPED in text.notes}
    faults = []
    for text in {text.id: text for text in sorted(texts, key=lambda t: (t.placeholders, t.notes))}.values():
        if (message := catalog.get(text.id)) is None or message.fuzzy or not any(forms := _forms(message)):
            continue
        found = list(_faults(text, forms, catalog.num_plurals))
        if TYPED in text.notes and (other := commands.setdefault(plain(forms[0]), text.key)) != text.key:
            found.append(f"is the command for {other!r} too")
        faults += [(message.lineno, fault) for fault in found[:1]]
        messages[text.key] = forms
    if faults:
        listed = "; ".join(f"line {line}: the translation {fault}" for line, fault in sorted(faults)[:5])
        raise InputError(listed + (f"; and {len(faults) - 5} more" if len(faults) > 5 else ""))
    if not messages:
        raise InputError("the file translates none of this study's texts, or marks all as needing work")
    # By its letters, since a language may be written in several scripts.
    ways = Counter(
        unicodedata.bidirectional(c) for forms in messages.values() for c in _BRACES.sub("", forms[0])
    )
    made = Catalogue(language, ways["R"] + ways["AL"] > ways["L"], plurals, messages)
    return msgspec.structs.replace(made, version=hashlib.sha256(msgspec.json.encode(made)).hexdigest()[:12])


class _Bounded(Catalog):
    """The parser makes room in each entry for as many forms as the header claims."""

    @property
    def num_plurals(self) -> int:
        if not 0 < (count := super().num_plurals) <= MOST_FORMS:
            raise ValueError(f"nplurals is {count}, and must be from 1 to {MOST_FORMS}")
        return count


def _parse(file: str) -> Catalog:
    lines = [line.strip() for line in io.StringIO(file, newline=None)]
    # The parser would drop a character of a string whose quote is missing, and keep one of two entries.
    for number, line in enumerate(lines, 1):
        if not _LINE.fullmatch(line):
            raise InputError(
                f"line {number} is not of a .po file, or has a quote or a \\ amiss: {line[:60]!r}"
            )
    catalog = _Bounded()
    try:
        PoFileParser(catalog, ignore_obsolete=True, abort_invalid=True).parse(lines)
    except PoFileError as error:
        raise InputError(f"line {error.lineno + 1}: {str(error).rpartition(' on ')[0][:100]}") from None
    except (ValueError, LookupError) as error:
        raise InputError(
            f"the file's header or its plural forms cannot be read: {str(error)[:100]}"
        ) from None
    read = {message.lineno for message in catalog}
    for number in [number for number, line in enumerate(lines, 1) if line.startswith("msgid ")][1:]:
        if number not in read:
            raise InputError(f"line {number}: this text is in the file twice")
    catalog.charset = "utf-8"
    return catalog


def _plurals(catalog: Catalog) -> tuple[int, ...]:
    try:
        table = tuple(map(gettext.c2py(catalog.plural_expr), range(PLURALS)))
        if all(0 <= form < catalog.num_plurals for form in table):
            return table
        cause = "its rule gives a form beyond nplurals"
    except (ValueError, ZeroDivisionError) as error:
        cause = str(error)[:100]
    raise InputError(f"the header's Plural-Forms cannot be used: {cause}")


def _forms(message: Message) -> tuple[str, ...]:
    strings = [message.string] if isinstance(message.string, str) else message.string or ()
    return tuple(unicodedata.normalize("NFC", form.strip()) for form in strings)


def _faults(text: Text, forms: tuple[str, ...], nplurals: int) -> Iterator[str]:
    counted = not isinstance(text.id, str)
    if len(forms) != (expected := nplurals if counted else 1) or not all(forms):
        yield f"needs {expected} plural forms, all filled in" if counted else "must have no plural forms"
    if any(unicodedata.category(c) == "Cc" and c not in "\n\t" for c in "".join(forms)):
        yield "holds a control character"
    wanted = set(_BRACES.findall(text.id[1] if counted else text.key))
    for form in forms if text.placeholders else ():
        used = set(_BRACES.findall(form))
        if unknown := used - wanted:
            english = " ".join(sorted(wanted)) or "no braces"
            yield f"has {' '.join(sorted(unknown))}, where the English has {english}"
        if lacking := wanted - used - ({"{n}"} if counted else set()):  # a dual needs no number
            yield f"lacks {' '.join(sorted(lacking))}"
