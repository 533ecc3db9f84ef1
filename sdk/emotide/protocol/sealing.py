"""Envelopes sealed with PyNaCl."""

from nacl.exceptions import CryptoError
from nacl.public import Box, PrivateKey, PublicKey

from emotide.protocol.envelope import Envelope, Rejected, Sealer, decode_body

__all__ = ["Envelope", "Rejected", "Seal", "decode_body"]


class Seal(Sealer):
    """The secret that one device and its hub share."""

    def __init__(self, own_key: PrivateKey, peer_key: bytes) -> None:
        try:
            self._box = Box(own_key, PublicKey(peer_key))
        except CryptoError:
            raise Rejected("forged") from None
        self.public_key = bytes(own_key.public_key)

    def encrypt(self, plain: bytes, nonce: bytes | None) -> bytes:
        return self._box.encrypt(plain, nonce)

    def decrypt(self, box: bytes, nonce: bytes) -> bytes:
        try:
            return self._box.decrypt(box, nonce)
        except CryptoError:
            raise Rejected("forged") from None
