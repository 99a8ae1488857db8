"""Finds and reads fixture definitions (`.qxf`)."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from adapters.qlc.files.channel_roles import Channel, plain_channel, read_channel
from adapters.qlc.files.xml import BadFile, parse_xml, read_file, text, tidy_name, whole
from hub.errors import suggest
from hub.text import fold

INSTALLED = (
    "~/.qlcplus/fixtures",
    "~/Library/Application Support/QLC+/Fixtures",
    "~/QLC+/Fixtures",
    "/usr/share/qlcplus/fixtures",
    "/usr/local/share/qlcplus/fixtures",
    "/Applications/QLC+.app/Contents/Resources/Fixtures",
    "C:/QLC+/Fixtures",
)
_PANEL_COLOURS = {"R": "red", "G": "green", "B": "blue", "W": "white"}


class Mode(Struct, frozen=True):
    """The channels that a fixture has in one of its modes."""

    type: str
    """The fixture's type, such as `Moving Head` or `Smoke`."""
    channels: tuple[Channel, ...]
    heads: tuple[tuple[int, ...], ...] = ()


class Definition(Struct, frozen=True):
    """One `.qxf` file."""

    manufacturer: str
    model: str
    modes: Mapping[str, Mode]


def read_definition(path: Path) -> Definition:
    root = parse_xml(read_file(path), path.name, "FixtureDefinition")
    channels = {tidy_name(each.get("Name", "")): read_channel(each) for each in root.iterfind("Channel")}
    modes = {}
    for mode in root.iterfind("Mode"):
        listed = sorted(mode.iterfind("Channel"), key=lambda each: whole(each.get("Number")))
        # QLC+ too skips a channel that the file does not define, and closes the gap.
        used = tuple(channels[name] for name in map(text, listed) if name in channels)
        heads = (
            tuple(index for each in head.iterfind("Channel") if 0 <= (index := whole(each.text)) < len(used))
            for head in mode.iterfind("Head")
        )
        modes[tidy_name(mode.get("Name", ""))] = Mode(text(root, "Type"), used, tuple(filter(None, heads)))
    return Definition(text(root, "Manufacturer"), text(root, "Model"), modes)


class Library:
    """The definitions in some folders, the earlier ones winning. Reads only the files that it has to."""

    def __init__(self, folders: Iterable[Path], beside: Path | None = None) -> None:
        """`beside` is the workspace's folder, where QLC+ looks last."""
        self.folders = [folder for folder in (*folders, beside) if folder and folder.is_dir()]
        self._indexes: dict[Path, dict[str, list[tuple[str, Path]]]] = {}
        self._read: dict[Path, Definition] = {}
        self._unreadable: dict[Path, BadFile] = {}

    def mode(self, manufacturer: str, model: str, mode: str, channels: int) -> Mode:
        """Return a fixture's mode, or raise `BadFile` with what is missing."""
        if model == "Generic":
            return Mode("Dimmer", tuple(plain_channel(f"Dimmer {n + 1}", "dimmer") for n in range(channels)))
        if model == "RGBPanel":
            return _panel(mode, channels)
        modes = self._definition(manufacturer, model).modes
        if not mode and len(modes) == 1:
            [mode] = modes
        if mode not in modes:
            raise BadFile(f"The definition of {manufacturer} {model} has no mode '{mode}'. {suggest(mode, modes)}")
        return modes[mode]

    def _definition(self, manufacturer: str, model: str) -> Definition:
        for folder in self.folders:
            if folder not in self._indexes:
                self._indexes[folder] = {}
                for listed, maker, path in self._index(folder):
                    self._indexes[folder].setdefault(fold(listed), []).append((fold(maker), path))
            for maker, path in self._indexes[folder].get(fold(model), ()):
                # The library's map files a few definitions under another maker than they name themselves.
                if fold(manufacturer) == maker or fold(manufacturer) == fold(self._load(path).manufacturer):
                    return self._load(path)
        broken = (f" {error}" for path, error in self._unreadable.items() if _bare(model) in _bare(path.stem))
        fix = next(broken, " Copy its .qxf file into a folder named by `definitions` in the config.")
        raise BadFile(f"There is no definition of {manufacturer} {model}.{fix}")

    def _load(self, path: Path) -> Definition:
        if path not in self._read:
            self._read[path] = read_definition(path)
        return self._read[path]

    def _index(self, folder: Path) -> Iterator[tuple[str, str, Path]]:
        """Yield each definition's model, maker and file."""
        mapped = set()
        with suppress(BadFile):  # Only QLC+'s own library has a map.
            for maker in parse_xml(read_file(folder / "FixturesMap.xml"), "", "FixturesMap").iterfind("M"):
                for entry in maker.iterfind("F"):
                    mapped.add(name := f"{entry.get('n')}.qxf")
                    yield entry.get("m", ""), maker.get("n", "").replace("_", " "), folder / maker.get("n", "") / name
        for path in sorted([*folder.glob("*.[qQ][xX][fF]"), *folder.glob("*/*.[qQ][xX][fF]")]):
            if path.name not in mapped:
                try:
                    definition = self._load(path)
                    yield definition.model, definition.manufacturer, path
                except BadFile as error:
                    self._unreadable[path] = error


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", fold(name))


def _panel(order: str, channels: int) -> Mode:
    order = order if order == "RGBW" or sorted(order) == sorted("RGB") else "RGB"
    size, pixels = len(order), range(channels // len(order))
    roles = [_PANEL_COLOURS[letter] for letter in order]
    made = tuple(plain_channel(f"{role.title()} {pixel + 1}", role) for pixel in pixels for role in roles)
    return Mode("LED Bar (Pixels)", made, tuple(tuple(range(pixel * size, (pixel + 1) * size)) for pixel in pixels))
