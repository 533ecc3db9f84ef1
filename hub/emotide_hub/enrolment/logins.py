"""Each device's own login and topics, as commands for Mosquitto's dynamic security plugin."""

from typing import Any

from sqlalchemy import Row

from emotide.protocol.broker import down_topic, up_topic
from emotide_hub.store.hub import Hub

CONTROL = "$CONTROL/dynamic-security/v1"
RESPONSES = f"{CONTROL}/response"
GRACE_SECONDS = 7 * 86_400  # a wiped device may not have heard the hub's last answer


def invite_login(device: str) -> str:
    return f"invite-{device}"


def password(hub: Hub, username: str) -> str:
    """Derived, so that every worker knows it and nothing stores it."""
    return hub.secret(f"broker login {username}")[:12].hex()


def plan(device: Row[Any], now: float) -> tuple[set[str], float | None]:
    """The logins that a device should have now, and when that next changes by itself."""
    both = {device.name, invite_login(device.name)}
    if device.public_key is None:
        open_until = device.invite_expires_at if device.order == "run" else now
        return (both, open_until) if now < open_until else (set(), None)
    if device.wiped_at is not None:
        until = device.wiped_at + GRACE_SECONDS
        return ({device.name}, until) if now < until else (set(), None)
    # Until its first batch, the device may not have heard that it is enrolled.
    return (both if device.run is None else {device.name}), None


def own_rights(subscription: str) -> list[dict[str, Any]]:
    """What the administrator that `mosquitto_ctrl dynsec init` makes lacks.

    It may not publish, and from Mosquitto 2.1 its right to `#` does not cover a shared subscription.
    """
    rights = {"publishClientSend": down_topic("+"), "subscribeLiteral": subscription}
    return [{"command": "addRoleACL", "rolename": "admin", **acl} for acl in _acls(rights)]


def _acls(rights: dict[str, str]) -> list[dict[str, Any]]:
    return [{"acltype": kind, "topic": topic, "allow": True} for kind, topic in rights.items()]


def commands(hub: Hub, device: str, wanted: set[str]) -> list[dict[str, Any]]:
    """Harmless to repeat: making what exists, or deleting what does not, fails and changes nothing."""
    role = f"device-{device}"
    rights = {
        "publishClientSend": up_topic(device),
        "publishClientReceive": down_topic(device),
        "subscribeLiteral": down_topic(device),
    }
    steps: list[dict[str, Any]] = (
        [{"command": "createRole", "rolename": role, "acls": _acls(rights)}] if wanted else []
    )
    for username in (device, invite_login(device)):
        if username in wanted:
            login = {"password": password(hub, username), "roles": [{"rolename": role}]}
            steps.append({"command": "createClient", "username": username, **login})
        else:
            steps.append({"command": "deleteClient", "username": username})
    return steps if wanted else [*steps, {"command": "deleteRole", "rolename": role}]
