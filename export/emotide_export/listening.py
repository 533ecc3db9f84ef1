"""The part of a bundle that finds speech and the wearer, and that emotion training does not change."""

from dataclasses import dataclass

import msgspec

from emotide.bundle.archive import Bundle
from emotide.bundle.manifest import FORMAT, Manifest, Notice, SpeakerCheck

PARTS = "speech.onnx", "voice.onnx", "attribution.onnx"


@dataclass(frozen=True)
class Listening:
    parts: dict[str, bytes]
    speaker: SpeakerCheck | None
    notices: tuple[Notice, ...]

    @classmethod
    def of(cls, bundle: Bundle) -> "Listening":
        """Byte for byte, so that devices need not fetch these graphs again and voice profiles stay valid."""
        parts = {name: data for name, data in bundle.parts.items() if name in PARTS}
        notices = tuple(notice for notice in bundle.manifest.notices if notice.use == "listening")
        return cls(parts, bundle.manifest.speaker, notices)

    def put_into(self, bundle: Bundle) -> tuple[Manifest, dict[str, bytes]]:
        notices = (
            *(notice for notice in bundle.manifest.notices if notice.use != "listening"),
            *self.notices,
        )
        manifest = msgspec.structs.replace(
            bundle.manifest, format=FORMAT, speaker=self.speaker, notices=notices
        )
        kept = {name: data for name, data in bundle.parts.items() if name not in (*PARTS, "speaker.onnx")}
        return manifest, kept | self.parts
