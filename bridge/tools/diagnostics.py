"""How the hub, its host and its connections are doing, and a bug report that gives nothing away."""

import asyncio
import logging
import platform
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from bridge import logs
from bridge.tools.toolbox import encode
from hub.access import Caller, Scope
from hub.adapter import Adapter
from hub.arguments import about
from hub.core import Hub
from hub.errors import ControllerError, look_up
from hub.model import OWN
from hub.operations import Operations, Reply
from hub.secrets import blank, blank_text
from hub.tasks import in_batches
from hub.times import stamp

OPERATIONS = Operations[Hub]()
_MB = 2**20
_ADDRESS = re.compile(
    r"\b[a-z][a-z0-9+]{0,20}://\S+|[\w.+-]{1,64}@[\w.-]+|\b\d{1,3}(?:\.\d{1,3}){3}\b|\b(?:[0-9a-f]{0,4}:){3,7}[0-9a-f]{1,4}\b"
    r"|\b[\w.-]{1,200}\.(?:local|lan|home|com|net|org)\b|(?<!\w)/(?:Users|home)/\S+",
    re.IGNORECASE,
)


@OPERATIONS.add(Scope.READ)
async def check_connection(hub: Hub, caller: Caller, controller: str) -> Reply:
    """Whether a controller is connected, why not, and how long it takes to answer."""
    visible = {
        name: each for name, each in hub.controllers.items() if caller.knows_controller(name, hub.registry.areas)
    }
    adapter, status = look_up(visible, controller, "controller").adapter, hub.registry.controllers[controller]
    batches = in_batches(list(hub.registry.of(controller)))
    entities = [entity async for batch in batches for entity in filter(caller.sees, batch)]
    reply: Reply = {"online": status.online, "since": stamp(status.since, hub.home.timezone), "entities": len(entities)}
    if not status.online:
        return reply | {"reason": status.reason}
    started = time.perf_counter()
    try:
        if entities and type(adapter).refresh is not Adapter.refresh:
            await adapter.refresh(entities[0].device.key)
            reply["answer_ms"] = round((time.perf_counter() - started) * 1e3, 1)
    except ControllerError as error:
        reply |= {"online": False, "reason": str(error)}
    return reply


@OPERATIONS.add(Scope.ADMIN, changes=False)
async def list_questions(hub: Hub, caller: Caller) -> Reply:
    """What the connected controllers leave unclear, each with the `setting` in the config that takes the answer."""
    caller.require_whole_house("Setting up controllers")
    questions = [
        question._asdict() | {"controller": name}
        for name, controller in hub.controllers.items()
        if hub.registry.controllers[name].online
        for question in controller.adapter.questions()
    ]
    return {"questions": questions}


@OPERATIONS.add(Scope.ADMIN, changes=False)
async def recent_log(
    hub: Hub,
    caller: Caller,
    level: Literal["info", "warning", "error"] = "info",
    lines: Annotated[int, about("", ge=1, le=1000)] = 50,
) -> Reply:
    """The hub's own latest log lines."""
    caller.require_whole_house("The log")
    lowest = logging.getLevelNamesMapping()[level.upper()]
    return {"lines": [text for number, text in logs.recent if number >= lowest][-lines:]}


@OPERATIONS.add(Scope.READ)
async def host_health(hub: Hub, caller: Caller) -> Reply:
    """Load, memory, disk, temperature and uptime of the machine that the hub runs on, and the hub's own counters."""
    import psutil  # Only here, to keep it out of every start.

    caller.require_whole_house("The host's health")
    process, memory = psutil.Process(), psutil.virtual_memory()
    sensors: dict[str, Any] = getattr(psutil, "sensors_temperatures", dict)()  # macOS has none.
    host = {
        "load": [round(load, 2) for load in psutil.getloadavg()],
        "cores": psutil.cpu_count(),
        "memory_mb": {"free": memory.available // _MB, "total": memory.total // _MB},
        "cpu_celsius": max((each.current for group in sensors.values() for each in group), default=None),
        "uptime_s": round(time.time() - psutil.boot_time()),
    }
    own = {"version": version("lintel-hub"), "uptime_s": round(time.time() - process.create_time())}
    own |= {
        "memory_mb": process.memory_info().rss // _MB,
        "tasks": len(asyncio.all_tasks()),
        "faults": {problem.id: problem.text for problem in hub.problems.standing()},
        **hub.metrics.counters,
    }
    if hub.store.path:
        with suppress(OSError):
            host["disk_free_mb"] = shutil.disk_usage(hub.store.path).free // _MB
            own["store_mb"] = round(hub.store.path.stat().st_size / _MB, 1)
    return {"host": host, "hub": own}


@OPERATIONS.add(Scope.READ)
async def report_bug(
    hub: Hub,
    caller: Caller,
    description: Annotated[str, about("What was done, what was expected and what happened.", max_length=8000)],
    target: Annotated[str | None, about("The entity concerned, if there is one.")] = None,
) -> Reply:
    """Write a bug report without keys, serials, hosts or names, for the person to review. Nothing is posted."""
    caller.require_whole_house("A bug report")
    parts = [description]
    if target:
        entity = hub.selection.one(caller, target)
        adapter = hub.controllers[entity.controller].adapter
        details = blank(adapter.details(entity.device.key), also=adapter.identifying_details)
        data = {"kind": entity.kind, "fields": entity.device.fields, "state": entity.state, "platform": details}
        parts.append(encode(_without_text(data)))
    used = sorted({each.platform for name, each in hub.controllers.items() if name != OWN})
    versions = f"Lintel {version('lintel-hub')}, Python {platform.python_version()}, {platform.system()}"
    text = await asyncio.to_thread(_anonymous, hub, "\n\n".join(parts))
    report = f"{text}\n\n{versions}; {', '.join(used)}"
    return {"report": report, "note": "Nothing was posted. Have the person read it before they share it."}


def _without_text(data: Any, name: str = "") -> Any:
    """Keep the shape, the numbers and short codes. Free text and whatever names a unit may identify the house."""
    if re.search(r"serial|address|name|descr", name, re.IGNORECASE) and not isinstance(data, dict):
        return "[removed]"
    if isinstance(data, dict):
        return {key: _without_text(value, str(key)) for key, value in data.items()}
    if isinstance(data, list):
        return [_without_text(item) for item in data]
    return "[text]" if isinstance(data, str) and not re.fullmatch(r"[\w.:/#°%-]{0,40}", data) else data


def _anonymous(hub: Hub, text: str) -> str:
    text = _ADDRESS.sub("[address]", blank_text(text))
    folded = text.casefold()
    present = sorted({word for word in _identifying(hub) if len(word) > 1 and word.casefold() in folded}, key=len)
    pattern = "|".join(map(re.escape, reversed(present)))
    return re.sub(rf"(?<!\w)(?:{pattern})(?!\w)", "[name]", text, flags=re.IGNORECASE) if present else text


def _identifying(hub: Hub) -> Iterator[str]:
    yield platform.node()
    for name, controller in list(hub.controllers.items()):
        yield name if name != OWN else ""
        for key, value in controller.adapter.settings:
            if isinstance(value, str) and key != "writes":
                yield value
                with suppress(ValueError):
                    yield urlsplit(value).hostname or ""
    for entity in list(hub.registry.entities.values()):
        yield from (entity.name, entity.device.name, entity.area or "", entity.device.area or "", *entity.aliases)
