"""From settings to a live connection, or to the reason why there is none."""

import asyncio
import secrets
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from paho.mqtt.client import Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion

from adapters.mqtt_shared.connection import Connection
from adapters.mqtt_shared.settings import BrokerSettings, Endpoint
from adapters.mqtt_shared.topics import OFFLINE
from hub.errors import KeyRefused, Offline

_VERSIONS = {"5": MQTTv5, "3.1.1": MQTTv311}


@asynccontextmanager
async def connected(settings: BrokerSettings, will: str | None = None) -> AsyncIterator[Connection]:
    """Run a block on a new connection. If that is lost, the block is cancelled and `Offline` is raised.

    `will` is the topic on which the broker says `offline` if the connection breaks.
    """
    connection = await _connect(settings, will)
    try:
        # A timeout is the scope to cancel because, unlike a task group, it lets a cancellation from outside win.
        async with asyncio.timeout(None) as scope:
            connection.watch(lambda: scope.reschedule(0))
            yield connection
    except TimeoutError:
        if not connection.error:
            raise
        raise connection.error from None
    finally:
        connection.close()


async def _connect(settings: BrokerSettings, will: str | None) -> Connection:
    endpoint = Endpoint.parse(settings.url or "")
    for version in [settings.protocol] if settings.protocol else settings.protocols_to_try:
        client = await asyncio.to_thread(_dial, settings, endpoint, version, will)
        if not client.socket():
            continue
        connection = Connection(client, settings.qos)
        reason = None
        try:
            reason = await connection.greeting()
        finally:
            if reason is None or reason.is_failure:
                connection.close()
        if reason is None or reason == "Unsupported protocol version":
            continue
        if reason in ("Not authorized", "Bad user name or password"):
            raise KeyRefused(f"the broker at {endpoint} refused the login. Check `username` and `password`")
        if reason.is_failure:
            raise Offline(f"the broker at {endpoint} refused the connection ({reason})")
        return connection
    check = "the port, the scheme of `url`, `protocol`, and whether it wants a client certificate"
    raise Offline(f"{endpoint} did not accept an MQTT connection. Check {check}")


def _dial(settings: BrokerSettings, endpoint: Endpoint, version: str, will: str | None) -> Client:
    """Blocks, for the name lookup and the handshakes."""
    # An id of its own and a clean session: nobody is knocked off, and no command is kept for later.
    client = Client(
        CallbackAPIVersion.VERSION2,
        client_id=f"lintel-{secrets.token_hex(8)}",
        protocol=_VERSIONS[version],
        transport="websockets" if endpoint.websockets else "tcp",
        reconnect_on_failure=False,
    )
    client.max_inflight_messages = 0  # `Connection` counts them. paho would walk them all at each acknowledgement.
    client.ws_set_options(endpoint.path)
    if settings.username:
        client.username_pw_set(settings.username, settings.password.get_secret_value() if settings.password else None)
    if will:
        client.will_set(will, OFFLINE, settings.qos, retain=True)
    try:
        if endpoint.secure:
            client.tls_set_context(_tls(settings))
        client.connect(endpoint.host, endpoint.port, round(settings.keepalive))
    except ssl.SSLError as error:
        cause = getattr(error, "verify_message", None) or error.reason or "a file is not valid PEM"
        raise Offline(f"TLS with {endpoint} failed ({cause}). Check `ca_file`, `cert_file` and `key_file`") from None
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise Offline(f"cannot reach the broker at {endpoint} ({cause}). Check `url`, and that it runs") from None
    return client


def _tls(settings: BrokerSettings) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=settings.ca_file)
    if settings.cert_file:
        # With no password at all, OpenSSL would ask for one on the terminal.
        context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    return context
