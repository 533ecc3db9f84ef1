"""Pyodide would compile every module at every start. The browser keeps these archives instead."""

import asyncio
import importlib.util
import io
import marshal
import sys
import zipfile
import zipimport
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

# Hash-based and unchecked: the archives are kept under the version of the sources.
_HEADER = importlib.util.MAGIC_NUMBER + (1).to_bytes(4, "little") + bytes(8)


async def archives(site: str) -> list[bytes]:
    """For the modules now in use: the standard library with their code, and what to unpack into `site`."""
    (stdlib,) = (path for path in sys.path if path.endswith(".zip"))
    buffers = [io.BytesIO(Path(stdlib).read_bytes()), io.BytesIO()]
    modules = [module for module in sys.modules.values() if type(module) is ModuleType]
    specs = {module.__spec__.name: module.__spec__ for module in modules if module.__spec__}
    with zipfile.ZipFile(buffers[0], "a") as standard, zipfile.ZipFile(buffers[1], "w") as own:
        for name, spec in specs.items():
            if isinstance(spec.loader, zipimport.zipimporter):
                archive, member = standard, Path(f"{spec.origin}c").relative_to(stdlib)
            elif isinstance(spec.loader, SourceFileLoader):
                archive, member = own, Path(str(spec.cached)).relative_to(site)
            else:
                continue
            archive.writestr(str(member), _HEADER + marshal.dumps(spec.loader.get_code(name)))
            await asyncio.sleep(0.01)  # the wearer and the sound come first
    return [buffer.getvalue() for buffer in buffers]
