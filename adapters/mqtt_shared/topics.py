"""Where things are on the bus. Topics are made of ids, never of names."""

import re
from typing import Literal

from hub.model import OWN

ONLINE, OFFLINE = "online", "offline"
Leaf = Literal["info", "state", "event", "set", "result"]


class Topics:
    """The topics under one prefix."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.status = f"{prefix}/status"
        self.site = self.subject("site")
        self.claim = self.subject("claim")

    def subject(self, name: str) -> str:
        return f"{self.prefix}/{OWN}/{name}"

    def controller(self, name: str) -> str:
        return f"{self.prefix}/{name}/status"

    def entity(self, entity_id: str, leaf: Leaf) -> str:
        return f"{self.prefix}/{entity_id.replace('.', '/', 1)}/{leaf}"

    def every(self, leaf: Leaf) -> str:
        return self.entity("+.+", leaf)

    def entity_id(self, topic: str) -> str:
        """Return whose topic this is, given one that `every` matches."""
        return ".".join(topic.rsplit("/", 3)[1:3])


def join_ids(*parts: str) -> str:
    """Make one id of several. Different lists of one length never give the same."""
    return "_".join([*(part.replace("-", "--").replace("_", "-_") for part in parts[:-1]), parts[-1]])


def split_ids(joined: str) -> list[str]:
    """Return the parts that were joined, all but the last."""
    return [re.sub("-(.)", r"\1", part) for part in re.findall(r"((?:-.|[^_-])*)_", joined)]
