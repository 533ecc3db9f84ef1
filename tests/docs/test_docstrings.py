import inspect
import pkgutil
import re

from tests.docs.manual import PAGES


def documented():
    """The classes and functions that the docs import or name in full, and the methods that they mention."""
    code = "\n".join(
        re.findall(r"(?s)```python.*?```|`[^`\n]+`", "\n".join(p.read_text("utf-8") for p in PAGES))
    )
    names = set(re.findall(r"\bemotide(?:_[a-z]+)?(?:\.\w+)+", code))
    for module, imported in re.findall(r"from (emotide\S*) import (.*)", code):
        names |= {f"{module}.{name}" for name in imported.split(", ")}
    words = set(re.findall(r"\b[a-z]\w*", code))
    for name in names:
        yield name, (found := pkgutil.resolve_name(name))
        for owner in inspect.getmro(found) if inspect.isclass(found) else ():
            if owner.__module__.startswith("emotide"):
                yield from ((f"{name}.{word}", getattr(owner, word)) for word in words & vars(owner).keys())


def test_every_documented_name_has_a_docstring():
    kinds = inspect.isclass, inspect.isfunction, inspect.ismethod, lambda found: isinstance(found, property)
    docs = {name: found.__doc__ for name, found in documented() if any(kind(found) for kind in kinds)}
    assert {"emotide.Tracker.feed", "emotide_agent.controls.Controls.pause"} < set(docs)
    # A dataclass without one is given its signature.
    assert [name for name, doc in docs.items() if not doc or re.match(r"\w+\(", doc)] == []
