"""Keeps a command in one home, where a hub reaches several."""

from collections import defaultdict
from collections.abc import Iterable

from hub.access import Caller
from hub.entities.naming import THIS_SITE, Naming
from hub.errors import Refused
from hub.model import OWN, Entity
from hub.search.terms import parse
from hub.search.tokenizer import split, wording


def home_of(caller: Caller, naming: Naming) -> str | None:
    """Return the site that a caller means by naming none: this one, unless its token is limited to one other."""
    sites = {naming.site_of(name) for name in caller.controllers - {OWN}}
    return sites.pop() if len(sites) == 1 else None


def split_off_site(text: str, naming: Naming) -> tuple[str, str] | None:
    """Return the site that a phrase names, and the rest: "kitchen lights at the cottage" is "kitchen lights" there."""
    words = split(text) if naming.sites else ()
    plain = list(map(wording, words))
    for site in sorted(naming.sites.values(), key=len, reverse=True):
        name = wording(site).split()
        for start in range(len(words) if name else 0):
            if plain[start : (end := start + len(name))] == name:
                while start and any(term.grammar & {"link", "article"} for term in parse(words[start - 1])):
                    start -= 1
                return site, " ".join(words[:start] + words[end:])
    return None


def check_one_home(entities: Iterable[Entity], naming: Naming) -> None:
    """Refuse a room that is on two controllers of one platform, while nothing says whether they are in one home."""
    unplaced = {name: each.platform for name, each in naming.placements.items() if not each.site}
    if len(set(unplaced.values())) == len(unplaced):
        return
    rooms: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for entity in entities:
        if entity.area and entity.controller in unplaced:
            rooms[entity.area, unplaced[entity.controller]].add(entity.controller)
    for (area, platform), controllers in rooms.items():
        if len(controllers) > 1:
            one, other, *_ = sorted(controllers)
            raise Refused(
                f"Both {one} and {other} have an area {area}, and they may be in different homes. Give `controller` "
                f"for now. The owner can settle it once in the config, under [{platform}.{other}] or "
                f'[{platform}.{one}]: `site = "cottage"` names another home, and `site = "{THIS_SITE}"` is this one.'
            )
