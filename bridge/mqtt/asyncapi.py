"""The bus as an AsyncAPI document: `python -m bridge.mqtt.asyncapi > docs/mqtt.asyncapi.json`."""

import json
import re
from typing import Any, Literal, NamedTuple

import msgspec

from adapters.mqtt_shared.payloads import Answer, Claim, Command, Happening, Info, Site
from adapters.mqtt_shared.topics import OFFLINE, ONLINE, Topics
from bridge.mqtt.set_payloads import WORDS
from hub.model import Value

_TOPICS, _ENTITY = Topics("{prefix}"), "{controller}.{key}"
_STATUS: Any = Literal[ONLINE, OFFLINE]
_WORD: Any = Literal[tuple(WORDS)]


class _Channel(NamedTuple):
    address: str
    shapes: tuple[Any, ...]
    retained: bool
    description: str


_CHANNELS = {
    "status": _Channel(_TOPICS.status, (_STATUS,), True, "Whether the hub is on the bus. `offline` is its will."),
    "controllerStatus": _Channel(_TOPICS.controller("{controller}"), (_STATUS,), True, "Whether the hub reaches it."),
    "info": _Channel(_TOPICS.entity(_ENTITY, "info"), (Info,), True, "Cleared when the entity goes."),
    "state": _Channel(_TOPICS.entity(_ENTITY, "state"), (dict[str, Value],), True, "The fields, with `available`."),
    "event": _Channel(_TOPICS.entity(_ENTITY, "event"), (Happening,), False, "Never replayed."),
    "set": _Channel(_TOPICS.entity(_ENTITY, "set"), (Command, _WORD), False, "Refused if retained."),
    "result": _Channel(_TOPICS.entity(_ENTITY, "result"), (Answer,), False, "One for each `set`."),
    "site": _Channel(_TOPICS.site, (Site,), True, "What a mount starts from."),
    "claim": _Channel(_TOPICS.claim, (Claim,), True, "Between hubs only."),
    "bulletin": _Channel(_TOPICS.subject("{subject}"), (Any,), True, "The latest word on a subject, such as `alerts`."),
}


def document() -> dict[str, Any]:
    channels, operations, schemas = {}, {}, dict[str, Any]()
    for name, channel in _CHANNELS.items():
        payloads, parts = msgspec.json.schema_components(channel.shapes, ref_template="#/components/schemas/{name}")
        schemas |= parts
        channels[name] = {
            "address": channel.address,
            "description": channel.description,
            "parameters": {parameter: {} for parameter in re.findall(r"{(\w+)}", channel.address)},
            "messages": dict(map(_message, payloads)),
        }
        operations[name] = {
            "action": "receive" if name == "set" else "send",
            "channel": {"$ref": f"#/channels/{name}"},
            "bindings": {"mqtt": {"retain": channel.retained}},
        }
    about = {"title": "Lintel's MQTT bus", "version": "1"}
    parts = {"channels": channels, "operations": operations, "components": {"schemas": schemas}}
    return {"asyncapi": "3.0.0", "info": about, **parts}


def _message(payload: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    name, content_type = ("word", "text/plain") if "enum" in payload else ("json", "application/json")
    return name, {"contentType": content_type, "payload": payload}


if __name__ == "__main__":
    print(json.dumps(document(), indent=1))
