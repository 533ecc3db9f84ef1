"""A connection to a broker that comes back by itself.

Everything goes at QoS 0 in a clean session: the hub's own acknowledgements make delivery reliable.
"""

import logging
import secrets
import select
import socket
import ssl
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from emotide.errors import InputError
from emotide.protocol.broker import Broker

log = logging.getLogger(__name__)
KEEPALIVE = 120  # seconds
FIRST_PAUSE, LAST_PAUSE = 0.25, 20.0  # seconds before connecting again
_NO_CHECK_TIME = 0x200000  # X509_V_FLAG_NO_CHECK_TIME, which the ssl module does not name


class Connection:
    """Callbacks run in the network thread.

    `on_change` is told whenever `ready` is set or cleared, or the login or the first topic is refused.
    `greeting` is a topic and a payload, which go out on each connection before it subscribes.
    """

    def __init__(
        self,
        broker: Broker,
        topics: Sequence[str],
        on_message: Callable[[str, bytes], None],
        on_change: Callable[[bool], None] = lambda ready: None,
        *,
        knows_the_date: bool = True,
        greeting: tuple[str, bytes] | None = None,
    ) -> None:
        self.ready = threading.Event()
        self.problem = f"the broker at {broker} does not answer"  # why it is not ready
        self.refusal: str | None = None  # of any topic, at the last subscription
        self._broker, self._topics, self._greeting = broker, topics, greeting
        self._on_message, self._on_change = on_message, on_change
        self._thread = threading.Thread(target=self._run, name="mqtt", daemon=True)
        self._closed, self._pause = threading.Event(), FIRST_PAUSE
        self._waker, self._woken = socket.socketpair()
        self._waker.setblocking(False)

        # Whoever knows a client's id can push it off the broker, so the id is a secret.
        client = self._client = Client(CallbackAPIVersion.VERSION2, client_id=secrets.token_hex(11))
        client.suppress_exceptions = True  # one would end the network thread for good
        client.username_pw_set(broker.username, broker.password)
        if broker.tls:
            try:
                context = ssl.create_default_context(cadata=broker.authority)
            except ssl.SSLError as error:
                raise InputError(f"the broker's certificate authority cannot be read: {error}") from None
            if not knows_the_date:
                context.verify_flags |= _NO_CHECK_TIME
            client.tls_set_context(context)
        client.on_connect = self._connected
        client.on_socket_register_write = self._wake
        client.on_subscribe = self._subscribed
        client.on_disconnect = self._disconnected
        client.on_message = self._received
        client.connect_async(broker.host, broker.port, KEEPALIVE)

    def start(self) -> None:
        self._thread.start()

    def publish(self, topic: str, payload: bytes) -> None:
        self._client.publish(topic, payload)

    def close(self) -> None:
        self._closed.set()
        self._wake()
        if self._thread.is_alive():
            self._thread.join()

    def _wake(self, *_: Any) -> None:
        with suppress(OSError):  # it is awake already, or has ended
            self._waker.send(b".")

    def _run(self) -> None:
        """Not paho's own loop, which listens on a TCP port. A device connects to nothing but its broker."""
        while not self._closed.is_set():
            try:
                self._client.reconnect()
            except OSError as error:
                self.problem = f"the broker at {self._broker} is out of reach ({error})"
            while (link := self._client.socket()) and not self._closed.is_set():
                self._exchange(link)
            self._closed.wait(self._pause)
            self._pause = min(2 * self._pause, LAST_PAUSE)
        self._client.disconnect()
        self._client.loop_write()
        self._waker.close()
        self._woken.close()

    def _exchange(self, link: Any) -> None:
        client, pending = self._client, isinstance(link, ssl.SSLSocket) and link.pending()
        readable, _, _ = select.select(
            [link, self._woken], [link] * client.want_write(), [], 0 if pending else 5
        )
        if self._woken in readable:
            self._woken.recv(4_096)
        if pending or link in readable:
            client.loop_read()
        client.loop_write()
        client.loop_misc()

    def _connected(self, client: Client, _data: Any, _flags: Any, code: ReasonCode, _properties: Any) -> None:
        if code.is_failure:
            self.problem = f"the broker at {self._broker} refused the login ({code})"
            self._on_change(False)
            return
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # type: ignore[union-attr]
        if self._greeting:
            client.publish(*self._greeting)
        client.subscribe([(topic, 0) for topic in self._topics])

    def _subscribed(
        self, client: Client, _data: Any, _id: int, codes: list[ReasonCode], _properties: Any
    ) -> None:
        refused = ", ".join(
            topic for topic, code in zip(self._topics, codes, strict=False) if code.is_failure
        )
        reason = f"the broker at {self._broker} does not let this login read {refused}"
        self.refusal = reason if refused else None
        if codes[0].is_failure:  # only the first topic is essential
            self.problem = reason
            self._on_change(False)
            client.socket().shutdown(socket.SHUT_RDWR)  # type: ignore[union-attr]  # so as to try again
            return
        self._pause = FIRST_PAUSE
        self.ready.set()
        self._on_change(True)

    def _disconnected(self, *_: Any) -> None:
        if self.ready.is_set():
            self.problem = f"the connection to the broker at {self._broker} was lost"
            self.ready.clear()
            self._on_change(False)

    def _received(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        try:
            self._on_message(message.topic, bytes(message.payload))
        except Exception:
            log.exception("a message was dropped")
