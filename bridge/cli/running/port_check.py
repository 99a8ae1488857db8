"""Which of the hub's own addresses can be listened on."""

from hub.errors import SetupError
from hub.settings import split_address


def available(address: str) -> str:
    """Return the address if it is free, or else a free one on the same host. Port 0 asks for any."""
    from bridge.http.server import bind

    host = address.rpartition(":")[0]
    try:
        listener = bind(address)
    except SetupError:
        listener = bind(f"{host}:0")
    with listener:
        return f"{host}:{listener.getsockname()[1]}"


def is_taken(address: str) -> bool:
    return bool(split_address(address)[1]) and available(address) != address
