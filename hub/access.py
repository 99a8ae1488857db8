"""Who is asking, and what they may see."""

from collections.abc import Mapping
from enum import StrEnum

from msgspec import Struct, field

from hub.errors import Forbidden
from hub.model import OWN, Cause, Entity, Kind


class Scope(StrEnum):
    """How much a caller may do. Each includes those before it."""

    READ = "read"
    WRITE = "write"
    ADMIN = "admin"

    def covers(self, needed: "Scope") -> bool:
        return _RANK[self] >= _RANK[needed]


_RANK = {scope: rank for rank, scope in enumerate(Scope)}


class Source(StrEnum):
    """The interface through which a request came."""

    MCP = "mcp"
    WEB = "web"
    CLI = "cli"
    MQTT = "mqtt"
    RULES = "rules"


class Caller(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Who is asking, with the rights that every check goes by."""

    name: str
    """A token's name, a rule's name, or `mqtt`."""
    source: Source = field(name="door")
    """Stored documents have it under this other name."""
    scope: Scope
    token_id: int | None = None
    """The token whose rights these are. Whatever acts later looks it up again, so that revoking it works."""
    areas: frozenset[str] = frozenset()
    """Folded names. Empty means all."""
    controllers: frozenset[str] = frozenset()
    chain: tuple[str, ...] = ()
    """The rules that led to this call, oldest first."""
    command: int = 0
    """Set by the command service, like `approved`, and carried by whatever the command leaves running."""
    approved: frozenset[str] = frozenset()
    """The entities for which a person has given a confirmation."""

    @property
    def cause(self) -> Cause:
        return Cause(self.label, self.command, self.chain)

    @property
    def label(self) -> str:
        """How the audit log and history name this caller."""
        if self.source is Source.RULES:
            return f"rule:{self.name}"
        return self.name if self.token_id is None else f"token:{self.name}"

    @property
    def attended(self) -> bool:
        """Whether there is someone to ask for a confirmation."""
        return self.source not in (Source.MQTT, Source.RULES)

    @property
    def limited(self) -> bool:
        return bool(self.areas or self.controllers)

    def reaches(self, entity: Entity) -> bool:
        """An area is this home's. Another home's of the same name is reached only by naming its controller."""
        if self.areas and (entity.area_key not in self.areas or (entity.site and not self.controllers)):
            return False
        return self.sees_controller(entity.controller)

    def sees(self, entity: Entity) -> bool:
        if self.areas or self.controllers:
            # A group's state is its members', wherever they are, and the hub's rules name the whole house.
            wide = entity.device.kind is Kind.GROUP or (
                entity.device.kind is Kind.AUTOMATION and entity.controller == OWN
            )
            return not (entity.hidden or wide) and self.reaches(entity)
        return not entity.hidden

    def sees_controller(self, name: str) -> bool:
        return not self.controllers or name in self.controllers

    def knows_controller(self, name: str, areas: Mapping[str, Mapping[str, Entity]]) -> bool:
        """A token for some rooms learns only of the controllers in them. `areas` is the registry's."""
        inside = (each for key in self.areas for each in areas.get(key, {}).values() if each.controller == name)
        first = next(inside, None)  # One controller's entities are all in one home.
        return self.reaches(first) if first else not self.areas and self.sees_controller(name)

    def name_for(self, label: str) -> str:
        """Return how to name another caller to this one. A rule's name may tell of other rooms."""
        return "a rule" if self.limited and label.startswith("rule:") else label

    def require(self, scope: Scope, what: str) -> None:
        if not self.scope.covers(scope):
            fix = f"The owner can make such a token with `lintel token add NAME --scope {scope}`."
            raise Forbidden(f"{what} needs the {scope} scope, and {self.label} has {self.scope}. {fix}")

    def require_own(self, owner: str, what: str) -> None:
        if owner != self.label:
            self.require(Scope.ADMIN, f"{what} of someone else")

    def require_whole_house(self, what: str) -> None:
        if self.limited:
            raise Forbidden(f"{what} covers the whole house, and {self.label} is limited to a part of it.")
