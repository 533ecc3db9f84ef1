"""Make the phone app ready: on this hub, or as files for a server that the hub does not control."""

import argparse
import gzip
from urllib.parse import urlsplit

from emotide.errors import InputError
from emotide_cli.commands.hub.folder import open_hub
from emotide_hub.phone import runtimes, site
from emotide_hub.translation import uploads


def app(arguments: argparse.Namespace) -> None:
    with open_hub(arguments.data) as hub:
        config, cache = hub.config, runtimes.folder(hub.data)
        translations = {name: read() for name, read in uploads.published(hub).items()}
    if arguments.out is None:
        runtimes.fetch(cache)
        print(f"The phone app's runtimes are in {cache}")
        return
    if config.app_url is None:
        raise InputError("say where these files will be served first: emotide hub init --app-url URL")
    broker, folder = f"ws{config.origin.removeprefix('http')}/app/mqtt", arguments.out / "app"
    files = site.build(cache, broker)
    folder.mkdir(parents=True, exist_ok=True)
    for name, file in files.items():
        (folder / name).write_bytes(gzip.decompress(file.packed))
        (folder / f"{name}.gz").write_bytes(file.packed)
    (folder / "languages").mkdir(exist_ok=True)
    for name, data in translations.items():
        (folder / name).write_bytes(data)
    headers = site.headers(f"{urlsplit(config.app_url).netloc}/app/", broker)
    lines = (f'header {name} "{value}"\n' for name, value in headers.items())
    (arguments.out / "headers.caddy").write_text("".join(lines))
    print(f"Serve {arguments.out} at {config.app_url}, with the headers in headers.caddy")
