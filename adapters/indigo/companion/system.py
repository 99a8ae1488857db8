"""The server and its Mac: facts, health, old logs, Z-Wave, and checks for broken references."""

import os
import platform
import re
import shutil
import time
from collections import deque
from collections.abc import Iterator
from datetime import date, datetime
from typing import Any

from . import VERSION, without_code
from .automations import ids_in
from .call_registry import KINDS, Host, call, plain
from .jobs import Refusal
from .plugins import every_plugin, status
from .scripts import script_texts

MAX_LOG_LINES = 2000
_ENTRY = re.compile(r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d[.\d]*)\t([^\t]*)\t(.*)")
_LOOKUP = re.compile(r"indigo\.\w+(?:\[|\.\w+\()\s*(\d{5,10})\b")
_LAYOUT_WITH_ACTIONS = 65536


@call()
def server_info(host: Host) -> Any:
    server = host.indigo.server
    today = server.getTime().date()
    return {
        "version": server.version,
        "api_version": server.apiVersion,
        "companion_version": VERSION,
        "time": server.getTime(),
        "install_folder": host.install,
        "database": server.getDbFilePath(),
        "web_server": server.getWebServerURL(),
        "reflector": server.getReflectorURL(),
        "latitude_and_longitude": server.getLatitudeAndLongitude(),
        # Without a date these give the next one, which may be tomorrow's.
        "sunrise": server.calculateSunrise(today),
        "sunset": server.calculateSunset(today),
    }


@call()
def system_health(host: Host) -> Any:
    disk = shutil.disk_usage(host.install)
    return {
        "system": platform.platform(),
        "python": platform.python_version(),
        "disk_free_gb": round(disk.free / 1e9, 1),
        "disk_total_gb": round(disk.total / 1e9, 1),
        "memory_total_gb": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30, 1),
        "load": [round(load, 2) for load in os.getloadavg()],
        "cores": os.cpu_count(),
        "uptime_hours": round(time.clock_gettime(time.CLOCK_MONOTONIC) / 3600, 1),
        "crashed_plugins": [each["plugin"] for each in map(status, every_plugin(host)) if each["status"] == "crashed"],
    }


def _log_entries(host: Host, first: date, last: date) -> Iterator[list[str]]:
    for path in sorted((host.install / "Logs").glob("????-??-?? Events.txt")):
        if first.isoformat() <= path.name[:10] <= last.isoformat():
            entry: list[str] = []
            with path.open(encoding="utf-8", errors="replace") as lines:
                for line in lines:
                    if begins := _ENTRY.match(line):
                        yield from [entry] if entry else ()
                        entry = list(begins.groups())
                    elif entry:
                        entry[2] = f"{entry[2]}\n{line.rstrip()}"[:4000]
            yield from [entry] if entry else ()


@call()
def log_files(host: Host, since: str, until: str, levels: list[str], source: str, text: str) -> Any:
    """Return the newest matching entries. The files keep no level, but the source ends in it."""
    start, end = datetime.fromisoformat(since), datetime.fromisoformat(until)
    found: deque[list[str]] = deque(maxlen=MAX_LOG_LINES)
    for at, origin, message in _log_entries(host, start.date(), end.date()):
        level = next((word for word in ("error", "warning", "debug") if origin.lower().endswith(word)), "info")
        matches = level in levels and source.casefold() in origin.casefold() and text.casefold() in message.casefold()
        if matches and start <= datetime.fromisoformat(at) <= end:
            found.append([at, origin, message, level])
    return list(reversed(found))


@call()
def scripts_mentioning(host: Host, id: int, name: str) -> Any:
    texts = script_texts(host)
    return [script for script, text in texts if id in ids_in(text) or f'"{name}"' in text or f"'{name}'" in text]


@call()
def audit(host: Host) -> Any:
    known = {each.id for kind in KINDS for each in host.collection(kind)}
    plugins = [status(each) for each in every_plugin(host)]
    installed = {each["plugin"] for each in plugins}
    dead = {script: sorted(set(map(int, _LOOKUP.findall(text))) - known) for script, text in script_texts(host)}
    settings = sorted((host.install / "Preferences" / "Plugins").glob("*.indiPref"))
    return {
        "scripts_with_dead_ids": [{"script": script, "dead": ids} for script, ids in dead.items() if ids],
        "settings_of_removed_plugins": [path.name for path in settings if path.stem not in installed],
        "crashed_plugins": [each for each in plugins if each["status"] == "crashed"],
        "deprecated": host.indigo.server.getDeprecatedElems(includeWarnings=True),
    }


@call()
def get_control_page(host: Host, id: int) -> Any:
    layout = host.indigo.rawServerRequest("GetControlPage", {"ID": id, "GetPageFlags": _LAYOUT_WITH_ACTIONS})
    return {"layout": without_code(plain(layout))}


@call("allowCode")
def raw_server_request(host: Host, request: str, given: dict[str, Any] | None) -> Any:
    if not re.fullmatch(r"Get[A-Z]\w*", request):
        raise Refusal("Only requests whose name begins with Get are passed on.")
    return {"result": host.indigo.rawServerRequest(request, given or {})}


def _zwave(host: Host) -> Any:
    if not host.indigo.zwave.isEnabled():
        raise Refusal("Z-Wave is off in Indigo.")
    return host.indigo.zwave


@call()
def set_zwave_parameter(host: Host, kind: str, id: int, parameter: int, size: int, value: int) -> Any:
    if size not in (1, 2, 4) or not -(256**size) // 2 <= value < 256**size:
        raise Refusal("`size` is 1, 2 or 4 bytes, and `value` has to fit in it.")
    answer = _zwave(host).sendConfigParm(
        device=host.indigo.devices[id], paramIndex=parameter, paramSize=size, paramValue=value, waitUntilAck=True
    )
    if answer.get("queuedForNextWake"):
        return {"outcome": "scheduled", "reason": "Indigo sends it when the device next wakes."}
    if not answer.get("cmdSuccess"):
        raise Refusal("The device did not acknowledge it.")
    return {"outcome": "sent"}


@call()
def zwave_network(host: Host, task: str, node: int | None) -> Any:
    zwave = _zwave(host)
    tasks = {
        "optimize": lambda: zwave.startNetworkOptimize(**{"nodeId": node} if node else {}),
        "stop_optimizing": zwave.stopNetworkOptimize,
        "include": lambda: zwave.enterInclusionMode(useEncryption=False),
        "include_securely": lambda: zwave.enterInclusionMode(useEncryption=True),
        "exclude": zwave.enterExclusionMode,
        "stop_pairing": zwave.exitInclusionExclusionMode,
    }
    tasks[task]()
    return {"outcome": "sent"}
