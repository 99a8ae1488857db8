"""Asks the running QLC+ for its functions and widgets, and keeps of the workspace file only what agrees."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from adapters.qlc.files.workspace import NO_ID, Control, Function, Widget, Workspace
from adapters.qlc.files.xml import tidy_name, whole
from adapters.qlc.protocol.web_pages import Program
from adapters.qlc.protocol.websocket import API, WebSocket

LISTS = (f"{API}getFunctionsList", f"{API}getWidgetsList")
"""When the replies to these change, so has the workspace."""
_WIDGET_TYPES = {"Button": "Button", "Slider": "Slider", "Cue list": "CueList", "Speed": "SpeedDial", "XY Pad": "XYPad"}
ONLY_QML = ("SpeedDial", "XYPad")


async def list_controls(
    socket: WebSocket, lists: Sequence[str], workspace: Workspace, program: Program
) -> list[Function | Widget]:
    """Return the functions and widgets that QLC+ has now. `lists` are its replies to `LISTS`."""
    types = await _types(socket, "getFunctionType", lists[0], unknown="Undefined")
    functions = []
    for id, name in split_names(lists[0], sorted(types), workspace.functions).items():
        saved = workspace.functions.get(id)
        # QLC+ turns the chasers that old versions used for sequences into sequences.
        agrees = saved and saved.name == name and types[id] in (saved.type, "Sequence")
        functions.append(saved if saved and agrees else Function(id=id, name=name, type=types[id], in_file=False))
    # The names of widget types are translated, that of no widget too.
    [nothing] = await socket.exchange([f"{API}getWidgetType|{NO_ID - 1}"])
    types = await _types(socket, "getWidgetType", lists[1], unknown=nothing.rpartition("|")[2])
    widgets = {}
    for id, name in split_names(lists[1], list(types), workspace.widgets).items():
        known, type = workspace.widgets.get(id), _WIDGET_TYPES.get(types[id])
        if known and known.name in (name, _saved_name(name)) and type in (known.type, None):
            widgets[id] = replace(known, name=name)
        elif type:
            widgets[id] = Widget(id=id, name=name, type=type, in_file=False)
    widgets |= {each.id: each for each in _numbered(workspace.unnumbered, widgets.values(), not program.is_qml)}
    return [*functions, *(each for each in widgets.values() if program.is_qml or each.type not in ONLY_QML)]


def _numbered(unnumbered: Iterable[Widget], live: Iterable[Widget], in_order: bool) -> Iterator[Widget]:
    """Find the ids that QLC+ gave to widgets without one. QLC+ 4 numbers namesakes in the file's order."""
    unknown, namesakes = defaultdict[object, list[Widget]](list), defaultdict[object, list[Widget]](list)
    for each in unnumbered:
        namesakes[each.type, each.name].append(each)
    for each in sorted((each for each in live if not each.in_file), key=lambda each: each.id):
        unknown[each.type, each.name if (each.type, each.name) in namesakes else _saved_name(each.name)].append(each)
    for key, some in namesakes.items():
        if len(some) == len(unknown[key]) and (in_order or len(some) == 1):
            yield from (replace(each, id=its.id, name=its.name) for each, its in zip(some, unknown[key], strict=True))


def _saved_name(name: str) -> str:
    """A widget without a caption is given one such as "Button 7"."""
    return "" if re.fullmatch(r"(Button|Slider|Knob|Cue List|XY Pad|Speed) \d+", name) else name


async def _types(socket: WebSocket, question: str, listed: str, unknown: str) -> dict[int, str]:
    """Return the type of each number in a list that is an id, as opposed to a piece of a name."""
    numbers = [number for number in dict.fromkeys(map(whole, listed.split("|"))) if 0 <= number < NO_ID]
    replies = await socket.exchange(f"{API}{question}|{number}" for number in numbers)
    types = (reply.rpartition("|")[2] for reply in replies)
    return {number: type for number, type in zip(numbers, types, strict=True) if type != unknown}


def split_names(listed: str, ids: Sequence[int], known: Mapping[int, Control]) -> dict[int, str]:
    """Split `id|name|id|name`, where a name may hold `|` and numbers too."""
    parts, names, at = listed.split("|"), {}, 0
    waiting, ascending = dict.fromkeys(map(str, ids)), list(ids) == sorted(ids)

    def begins(index: int) -> bool:
        return parts[index] == next(iter(waiting), None) if ascending else parts[index] in waiting

    while at < len(parts) and parts[at] in waiting:
        id, end = int(parts[at]), at + 2
        del waiting[parts[at]]
        if id in known:
            expected = end + known[id].name.count("|")
            end = expected if tidy_name("|".join(parts[at + 1 : expected])) == known[id].name else end
        while end < len(parts) and not begins(end):
            end += 1
        names[id], at = tidy_name("|".join(parts[at + 1 : end])), end
    return names
