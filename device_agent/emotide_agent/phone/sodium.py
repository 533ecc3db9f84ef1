"""NaCl's box and signatures, from the browser's build of libsodium."""

import secrets
from typing import Any

from pyodide.ffi import JsException, to_js

from emotide.protocol.envelope import NONCE_SIZE, Rejected, Sealer
from emotide.protocol.statements import Trust
from emotide_agent.sync.identity import Identity


class Seal(Sealer):
    def __init__(self, sodium: Any, identity: Identity) -> None:
        self._sodium, own = sodium, to_js(identity.private_key)
        self._shared = sodium.crypto_box_beforenm(to_js(identity.hub_key), own)
        self.public_key = sodium.crypto_scalarmult_base(own).to_bytes()

    def encrypt(self, plain: bytes, nonce: bytes | None) -> bytes:
        nonce = nonce or secrets.token_bytes(NONCE_SIZE)
        return (
            nonce + self._sodium.crypto_box_easy_afternm(to_js(plain), to_js(nonce), self._shared).to_bytes()
        )

    def decrypt(self, box: bytes, nonce: bytes) -> bytes:
        try:
            return self._sodium.crypto_box_open_easy_afternm(
                to_js(box), to_js(nonce), self._shared
            ).to_bytes()
        except JsException:
            raise Rejected("forged") from None


def trust(sodium: Any, identity: Identity) -> Trust:
    def authentic(key: bytes, message: bytes, signature: bytes) -> bool:
        return sodium.crypto_sign_verify_detached(to_js(signature), to_js(message), to_js(key))

    return Trust(identity.signers, identity.fleet, authentic)
