"""Secrets that let a device, a program or a person in."""

import argparse

from emotide_cli.actions import say
from emotide_cli.commands.hub.folder import open_hub
from emotide_hub.enrolment import participants
from emotide_hub.staff import accounts, audit, factors, tokens


def invite(arguments: argparse.Namespace) -> None:
    with open_hub(arguments.data, new=True) as hub:
        with hub.read() as connection:
            participants.check_spelling(connection, [arguments.participant])
        invitation = participants.invite(
            hub, arguments.participant, study=arguments.study, language=arguments.language
        )
        audit.record_command(hub, "invite participant", participants.check_code(arguments.participant))
        if invitation.loopback:
            say(f"this invite names {hub.config.for_devices()}, so it works on this machine only")
        if arguments.phone:
            say("a real phone needs the hub on trusted HTTPS, as the deployment guide sets it up")
    print(invitation.link if arguments.phone else invitation.code)


def token(arguments: argparse.Namespace) -> None:
    with open_hub(arguments.data, new=True) as hub:
        secret = tokens.create(hub, arguments.name, writes=arguments.write)
        audit.record_command(hub, "create token", detail=arguments.name + ", which writes" * arguments.write)
    print(secret)


def recover(arguments: argparse.Namespace) -> None:
    with open_hub(arguments.data) as hub:
        if arguments.lost_phone:
            factors.remove(hub, arguments.account)
            audit.record_command(hub, "remove second factor", accounts.plain(arguments.account))
        path = accounts.reset(hub, arguments.account)
        audit.record_command(hub, "reset account", accounts.plain(arguments.account))
    print(hub.config.origin + path)
