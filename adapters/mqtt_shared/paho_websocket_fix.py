"""The one patch of paho, for a fault that its API gives no way round.

When a WebSocket frame leaves only in part, paho drops the packet and garbles the next. So paho is pinned, and
tests/mqtt/test_connecting.py fails once this is no longer needed.
"""

from typing import Any


def retry_partial_frames(websocket: Any) -> None:
    """Report such a frame as a full socket, after which paho sends the rest."""
    send = websocket.send

    def send_or_block(data: bytes) -> int:
        if sent := int(send(data)):
            return sent
        raise BlockingIOError

    websocket.send = send_or_block
