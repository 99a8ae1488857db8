"""Follows Indigo's event log. Its feed replays only the last 25 lines, so the hub keeps them."""

from datetime import datetime, tzinfo

from adapters.indigo.feeds import messages, open_feed
from adapters.indigo.incoming_redaction import scrub
from adapters.indigo.object_types import LOG_FEED
from adapters.indigo.web_client import WebClient
from hub.adapter import Link
from hub.controller_log import MAX_LINE_LENGTH, Level, Line

_BY_CODE: dict[object, Level] = {1: "error", 2: "error", 3: "warning", 4: "warning", 5: "debug", 6: "debug", 7: "debug"}


def read_time(stamp: str, zone: tzinfo) -> float:
    """Read a time as Indigo writes it: in the Mac's zone, which it does not name."""
    return datetime.fromisoformat(stamp).replace(tzinfo=zone).timestamp()


async def follow_log(web: WebClient, link: Link, zone: tzinfo) -> None:
    if not (socket := await open_feed(web, LOG_FEED, required=False)):
        return
    async with socket:
        async for message in messages(socket):
            for entry in message.get("list") or filter(None, [message.get("objectDict")]):
                try:
                    at, source, text = read_time(entry["timeStamp"], zone), str(entry["typeStr"]), str(entry["message"])
                    level = _BY_CODE.get(entry.get("typeVal"), "info")
                except (LookupError, TypeError, ValueError):
                    link.count("indigo_log_lines_dropped_total")
                else:
                    link.event_log.add(Line(at, scrub(source[:100]), scrub(text[: 2 * MAX_LINE_LENGTH]), level))
