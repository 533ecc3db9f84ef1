"""Every byte that a phone sends through the hub's relay, and a search of bytes for what it has heard."""

import io
import re
import zlib
from collections import defaultdict
from contextlib import contextmanager
from unittest import mock

import numpy as np
from starlette.websockets import WebSocket

from emotide.protocol.envelope import Envelope

PUBLISH = 3
# Each half second, notes the four samples from the loudest on, exactly as the agent is given them.
LISTENER = """
window.marks = [];
const connect = MediaStreamAudioSourceNode.prototype.connect;
MediaStreamAudioSourceNode.prototype.connect = function (to) {
  connect.call(this, (window.analyser = new AnalyserNode(this.context, { fftSize: 8192 })));
  return connect.call(this, to);
};
setInterval(() => {
  const samples = new Float32Array(8192);
  window.analyser?.getFloatTimeDomainData(samples);
  const at = samples.subarray(0, -4).reduce((best, value, n) => (value > samples[best] ? n : best), 0);
  if (samples[at] > 0.01) marks.push([...samples.subarray(at, at + 4)]);
}, 500);
"""


@contextmanager
def relayed():
    """Gives what has come in so far, by connection."""
    streams, receive = defaultdict(bytes), WebSocket.receive

    async def noting(socket):
        message = await receive(socket)
        streams[socket.scope["client"]] += message.get("bytes") or b""
        return message

    with mock.patch.object(WebSocket, "receive", noting):
        yield streams


def packets(stream):
    """The kind and body of each whole MQTT packet."""
    rest = io.BytesIO(stream)
    while head := rest.read(1):
        size = shift = 0
        while digit := rest.read(1):
            size, shift = size | (digit[0] & 127) << shift, shift + 7
            if digit[0] < 128:
                break
        if len(body := rest.read(size)) == size:
            yield head[0] >> 4, body


def opened(seal, published):
    """The request in a PUBLISH packet, and its bytes in the clear."""
    envelope = Envelope.parse(published[2 + int.from_bytes(published[:2]) :])
    plain = seal.decrypt(envelope.ciphertext, envelope.nonce)
    return seal.open_request(envelope), zlib.decompress(plain[1:], wbits=-15)


def finder(marks):
    """Searches bytes for any of the marks, as floats or as 16-bit sound."""
    floats = np.array(marks, "<f4")
    forms = [floats, floats.astype("<f8")]
    forms += [cut(floats * full).astype("<i2") for cut in (np.round, np.trunc) for full in (32767, 32768)]
    return re.compile(b"|".join({re.escape(mark.tobytes()) for form in forms for mark in form})).search
