"""The few facts that only the project file has. The file itself may hold credentials, so nothing else is kept."""

from adapters.larnitech.frames import Message

PROJECT_WAIT = 5.0
_KEPT = ("dim", "vtype", "system")


def read_project(reply: Message) -> dict[str, dict[str, str]] | None:
    """Return those facts by address from a reply to `logic-get`, or None if it has no readable project."""
    xml = reply.get("xml", reply.get("logic"))
    if not isinstance(xml, str):
        return None
    from defusedxml import ElementTree

    try:
        items = ElementTree.fromstring(xml).iter("item")
    except (ElementTree.ParseError, ValueError):
        return None
    facts = {item.get("addr", ""): {name: item.attrib[name] for name in _KEPT if name in item.attrib} for item in items}
    return {addr: kept for addr, kept in facts.items() if kept}
