"""From the payload on a `set` topic to an order. Pure."""

from typing import Any

import msgspec

from adapters.mqtt_shared.payloads import MAX_COMMAND_SIZE, Command, RequestId
from hub.arguments import check_size, validated
from hub.commands.requested_changes import Order
from hub.errors import Refused
from hub.model import Entity

WORDS: dict[str, Command] = {
    "ON": Command(state={"on": True}),
    "OFF": Command(state={"on": False}),
    "TOGGLE": Command(action="toggle"),
    "OPEN": Command(state={"open": True}),
    "CLOSE": Command(state={"open": False}),
    "LOCK": Command(state={"locked": True}),
    "UNLOCK": Command(state={"locked": False}),
    "ACTIVATE": Command(action="activate"),
    "STOP": Command(action="stop"),
}
_LIKE_ON = ("on", "playing", "enabled")
_HOW = f'Send a JSON object, such as {{"on": true}}, or one of {", ".join(WORDS)}.'


def read_payload(payload: bytes | bytearray) -> dict[str, Any]:
    if len(payload) > MAX_COMMAND_SIZE:
        raise Refused(f"The payload has {len(payload)} bytes; the limit is {MAX_COMMAND_SIZE}.")
    if (word := payload.decode(errors="replace").strip().strip('"').upper()) in WORDS:
        return {"state": word}
    try:
        return msgspec.json.decode(payload, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        raise Refused(f"The payload is not a JSON object. {_HOW}") from None


def read_request_id(body: dict[str, Any]) -> RequestId | None:
    try:
        return msgspec.convert(body.get("request_id"), RequestId | None)  # type: ignore[no-any-return]
    except msgspec.ValidationError:
        raise Refused("`request_id` must be a whole number, or text of up to 200 characters.") from None


def read_command(entity: Entity, body: dict[str, Any]) -> Command:
    check_size(body)
    fields = {name: value for name, value in body.items() if _is_field(entity, body, name)}
    options = {name: value for name, value in body.items() if name not in fields}
    if isinstance(word := options.get("state"), str):
        options |= {"state": {}} | _meaning(entity, word)
    try:
        command = msgspec.convert(options, Command)
    except msgspec.ValidationError as error:
        raise Refused(f"The command is not valid: {error}.") from None
    return msgspec.structs.replace(command, state=command.state | fields)


def to_order(entity: Entity, command: Command) -> Order:
    parts = {name: value for name, value in msgspec.structs.asdict(command).items() if name in Order.model_fields}
    return validated(Order, {"targets": (entity.id,), **parts})


def _is_field(entity: Entity, body: dict[str, Any], name: str) -> bool:
    """Tell a state field from an option, of which it may have the name, as a player's `duration` has."""
    if name not in Command.__struct_fields__:
        return True
    if name not in entity.state or isinstance(body[name], dict):
        return False
    sent_back = "available" in body
    return sent_back or name in entity.writable or not isinstance(body[name], str)


def _meaning(entity: Entity, word: str) -> dict[str, Any]:
    if not (command := WORDS.get(word.strip().upper())):
        raise Refused(f"`state` is not understood. {_HOW}")
    writable = entity.writable
    if "on" in command.state:
        return {"state": {next((name for name in _LIKE_ON if name in writable), "on"): command.state["on"]}}
    if "open" in command.state and "open" not in writable and "position" in writable:
        return {"state": {"position": 100 * command.state["open"]}}
    return {"state": command.state} if command.state else {"action": command.action}
