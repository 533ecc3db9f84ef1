"""The phone's runtimes: pinned by hash, fetched once from the package registries, and never kept in git."""

import hashlib
import io
import os
import re
import tarfile
import zipfile
from pathlib import Path
from typing import NamedTuple

import httpx

from emotide.errors import HubError
from emotide.io.files import write_private

NPM, PYPI = "https://registry.npmjs.org", "https://files.pythonhosted.org/packages"
_WASM = "cp314-cp314-pyemscripten_2026_0_wasm32.whl"  # the platform of this Pyodide
_PYODIDE = ("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "pyodide-lock.json", "python_stdlib.zip")
_UNUSED = r"/(tests|testing|f2py)/|_tests\."


class Runtime(NamedTuple):
    url: str
    sha256: str
    files: dict[str, str | None]  # by the name in the app: the member of an npm package, or None for all

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


RUNTIMES = (
    Runtime(
        f"{NPM}/pyodide/-/pyodide-314.0.8.tgz",
        "9a52704e0ae5b07aaacb8e4fed9f1658e8024694a078695ea45ac79dee4cefcb",
        {name: name for name in _PYODIDE},
    ),
    Runtime(
        f"{NPM}/onnxruntime-web/-/onnxruntime-web-1.31.1.tgz",
        "bdccdb9fbb9ab537247c0c734e9b1d2b1b338b4f2a09faa58f0dc1cfa27c312c",
        {"ort.mjs": "dist/ort.wasm.bundle.min.mjs", "ort.wasm": "dist/ort-wasm-simd-threaded.wasm"},
    ),
    Runtime(
        f"{NPM}/libsodium/-/libsodium-0.8.4.tgz",
        "ff817a39d4664e2aef5b15fcbe729e9a4060d931929b03af624cc8a5588625eb",
        {"libsodium.mjs": "dist/modules-esm/libsodium.mjs"},
    ),
    Runtime(
        f"{NPM}/libsodium-wrappers/-/libsodium-wrappers-0.8.4.tgz",
        "858ad2910255d9b6c3527d6b7e8bcfcd98917a495ad2c97775bf2bfede13dfaf",
        {"sodium.mjs": "dist/modules-esm/libsodium-wrappers.mjs"},
    ),
    Runtime(
        f"{NPM}/mqtt/-/mqtt-5.18.1.tgz",
        "f60709e21237c4721c03ff97e452cd862043307ef7d4bf8a0399c1590d1ceb6e",
        {"mqtt.mjs": "dist/mqtt.esm.js"},
    ),
    Runtime(
        f"{PYPI}/03/bb/0b255999cbec85fd50dbfcbc231f2a4c2ad074e5684621e172ecb3740c42/numpy-2.6.0-{_WASM}",
        "25d2d483a1f15de63ea4a840f2ba0995bcf6e752a51394d67d3460632022a7fc",
        {"numpy.whl": None},
    ),
    Runtime(
        f"{PYPI}/fa/33/67509d508c2ba46e7ddf00237259e4164dcebabc4650930bc432ccf57946/msgspec-0.23.0-{_WASM}",
        "1836f50ad87e7c56600b648a1b75c3bbcce62835cb1f489435fc5fee8d068831",
        {"msgspec.whl": None},
    ),
)


def folder(data: Path) -> Path:
    return Path(os.environ.get("EMOTIDE_CACHE") or data) / "runtimes"


def fetch(folder: Path) -> None:
    """Those that the folder lacks. Raises HubError with all that are missing then."""
    missing, cause = [], None
    for runtime in RUNTIMES:
        path = folder / runtime.name
        if path.exists() and _digest(path.read_bytes()) == runtime.sha256:
            continue
        try:
            if cause is None:  # one wait for an absent network is enough
                data = httpx.get(runtime.url, follow_redirects=True, timeout=20).raise_for_status().content
                if _digest(data) != runtime.sha256:
                    raise ValueError(f"{runtime.name} does not match its pinned hash")
                folder.mkdir(parents=True, exist_ok=True)
                write_private(path, data)
                continue
        except (httpx.HTTPError, OSError, ValueError) as error:
            cause = str(error).partition("\n")[0] or type(error).__name__
        missing.append(runtime.url)
    if missing:
        raise HubError(
            f"the phone app lacks files that could not be fetched ({cause}). "
            f"Let the hub reach them, or put them in {folder}: {' '.join(missing)}"
        )


def files(folder: Path) -> dict[str, bytes]:
    fetch(folder)
    found: dict[str, bytes] = {}
    for runtime in RUNTIMES:
        data = (folder / runtime.name).read_bytes()
        members = {f"package/{member}": name for name, member in runtime.files.items() if member}
        if not members:
            found |= dict.fromkeys(runtime.files, _slim(data))
            continue
        with tarfile.open(fileobj=io.BytesIO(data), mode="r|gz") as archive:
            for member in archive:
                if member.name in members and (stream := archive.extractfile(member)):
                    found[members[member.name]] = stream.read()
    # A worker has no import map, so it cannot import a package by its name.
    found["sodium.mjs"] = found["sodium.mjs"].replace(b'from"libsodium"', b'from"./libsodium.mjs"', 1)
    return found


def _slim(wheel: bytes) -> bytes:
    """A phone unpacks it into memory at each start, so only what runs is kept, and not deflated."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(wheel)) as whole, zipfile.ZipFile(buffer, "w") as slim:
        for name in whole.namelist():
            if (name.endswith((".py", ".so")) and not re.search(_UNUSED, name)) or "LICENSE" in name:
                slim.writestr(zipfile.ZipInfo(name), whole.read(name))
    return buffer.getvalue()


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
