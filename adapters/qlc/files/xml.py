"""Reads QLC+'s XML files within limits."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, tostring

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from hub.errors import Refused

MAX_FILE_SIZE = 16 * 2**20
MAX_DEPTH = 64


class BadFile(Refused):
    """A workspace, a definition or a modifier cannot be used. The message says why."""


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_SIZE + 1)
    except OSError as error:
        raise BadFile(f"{path} cannot be read: {error.strerror}.") from None
    if len(data) > MAX_FILE_SIZE:
        raise BadFile(f"{path.name} is larger than the limit of {MAX_FILE_SIZE // 2**20} MB.")
    return data


def parse_xml(data: bytes, name: str, root_tag: str, comments: bool = False) -> Element:
    """Return the tree with plain tags: QLC+ has written its files both with and without a namespace."""
    parser = DefusedXMLParser(target=TreeBuilder(insert_comments=comments, insert_pis=comments))
    try:
        parser.feed(data)
        root: Element = parser.close()
    except DefusedXmlException:
        raise BadFile(f"{name} declares XML entities, which are refused. Save it again from QLC+.") from None
    except (ParseError, LookupError, ValueError) as error:
        raise BadFile(f"{name} is not valid XML ({error}). Save it again from QLC+.") from None
    namespace = root.tag[: root.tag.find("}") + 1]
    if root.tag != namespace + root_tag:
        raise BadFile(f"{name} is not a QLC+ {root_tag} file.")
    level = [root]
    for _ in range(MAX_DEPTH):
        for element in level:
            if isinstance(element.tag, str):
                element.tag = element.tag.removeprefix(namespace)
        level = [child for element in level for child in element]
    if level:
        raise BadFile(f"{name} is nested more than {MAX_DEPTH} deep.")
    if namespace:
        root.attrib = {"xmlns": namespace[1:-1]} | root.attrib
    return root


def to_xml(root: Element) -> bytes:
    # QLC+ wants the doctype, and finds the end of an upload by the last newline.
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE {root.tag}>\n{tostring(root, "unicode")}\n'.encode()


def text(element: Element, path: str = ".") -> str:
    return tidy_name(element.findtext(path, ""))


def tidy_name(name: str) -> str:
    """Collapse white space, as QLC+ does to a workspace that is uploaded."""
    return " ".join(name.split())


def whole(given: str | None, default: int = -1) -> int:
    digits = (given or "").strip()
    return int(digits) if digits.isdecimal() and len(digits) <= 10 else default
