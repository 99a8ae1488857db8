"""Writes an edit into a workspace's own bytes, so that only the function concerned shows in a diff."""

from collections.abc import Callable
from xml.etree.ElementTree import Element, tostring
from xml.parsers import expat

from adapters.qlc.files.xml import BadFile, parse_xml

Edit = Callable[[Element], int]
"""Adds, changes or removes functions in the tree, and returns the id of the one concerned."""


def rewrite(data: bytes, name: str, edit: Edit) -> tuple[int, bytes]:
    """Return what the edit returns, and the file with it."""
    root = parse_xml(data, name, "Workspace", comments=True)
    if b"\0" in data:
        raise BadFile(f"{name} is in UTF-16, which cannot be edited. Save it again from QLC+.")
    encoding, spans = _layout(data)
    places = dict(zip((each for each in root.iterfind("Engine/*") if isinstance(each.tag, str)), spans, strict=True))
    before = {each: _text(each) for each in root.iterfind("Engine/Function")}
    id = edit(root)
    newline = "\r\n" if b"\r\n" in data else "\n"

    def encoded(text: str) -> bytes:
        return text.replace("\n", newline).encode(encoding, "xmlcharrefreplace")

    # Each is a start, an end, and what takes the place of the bytes between them.
    patches, end = [], None
    for element in root.iterfind("Engine/*"):
        if element in places:
            start, end = places.pop(element)
            if element in before and (text := _text(element)) != before[element]:
                patches.append((start, end, encoded(text)))
        elif element.tag == "Function":
            if end is None:
                raise BadFile(f"{name} has no fixtures. Patch one in QLC+, and save the workspace.")
            patches.append((end, end, encoded(f"\n  {_text(element)}")))
    patches += [(len(data[:start].rstrip()), end, b"") for start, end in places.values()]
    for start, end, replacement in sorted(patches, key=lambda each: each[0])[::-1]:
        data = data[:start] + replacement + data[end:]
    return id, data


def _text(element: Element) -> str:
    """As QLC+ writes it, with no space before the slash."""
    return tostring(element, "unicode").replace(" />", "/>").rpartition(">")[0] + ">"


def _layout(data: bytes) -> tuple[str, list[tuple[int, int]]]:
    """Return the encoding, and where each element of the engine starts and ends. `parse_xml` has passed the file."""
    parser, encodings, path, marks = expat.ParserCreate(), ["utf-8"], list[str](), list[int]()
    just_ended = False

    def event(*_: object) -> None:
        nonlocal just_ended
        if just_ended:  # An element ends where whatever follows it begins.
            marks.append(parser.CurrentByteIndex)
        just_ended = False

    def start(tag: str, _: object) -> None:
        event()
        if path[1:] == ["Engine"]:
            marks.append(parser.CurrentByteIndex)
        path.append(tag.rpartition(":")[2])

    def end(_: str) -> None:
        nonlocal just_ended
        event()
        path.pop()
        just_ended = path[1:] == ["Engine"]

    parser.StartElementHandler, parser.EndElementHandler, parser.DefaultHandler = start, end, event
    parser.XmlDeclHandler = lambda _, encoding, __: encodings.append(encoding or "utf-8")
    parser.Parse(data, True)
    return encodings[-1], list(zip(marks[::2], marks[1::2], strict=True))
