"""Named, typed calls. A platform's own operations are a table of these, and so are the hub's own tools.

An operation is an async function. Its first parameter is its subject (an adapter, or the hub), the first line of its
docstring is its help, and its other parameters are its arguments, with two conventions: `caller` receives the caller,
and on an adapter `target` is resolved by the hub and arrives as the key of one of that controller's devices.
"""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Concatenate, Generic, Literal, ParamSpec, TypeVar

from hub.access import Caller, Scope
from hub.arguments import Arguments
from hub.secrets import blank
from hub.writes import Reach

SubjectT = TypeVar("SubjectT")
P = ParamSpec("P")
R = TypeVar("R")
Reply = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Operation(Generic[SubjectT]):
    """One named call, with the rights that it needs."""

    name: str
    help: str
    arguments: Arguments
    function: Callable[..., Awaitable[Any]]
    """Takes the subject and the arguments."""
    scope: Scope = Scope.ADMIN
    switch: Literal["allow_deletes", "allow_code"] | None = None
    """The config switch that it needs, besides `admin` and a confirmation."""
    warning: str | None = None
    """Ask for a confirmation every time, with these words."""
    reach: Callable[[SubjectT, Mapping[str, Any]], Reach] | None = None
    """What it would move, given its arguments. Whatever can move a device must say so, or guards cannot hold."""
    changes: bool | None = None
    """False for a read that needs more than the read scope."""
    secrets: tuple[str, ...] = ()
    """Arguments that may hold a secret under an innocent name, to be kept out of previews and the audit log."""
    self_recording: bool = False
    """It hands a command to the command service, which then keeps the record."""

    def __post_init__(self) -> None:
        if self.switch and self.scope is not Scope.ADMIN:
            raise TypeError(f"{self.name} deletes or runs code, so it needs the admin scope")
        if self.read_only and (self.reach or self.warning or self.switch):
            raise TypeError(f"{self.name} changes something, so it cannot be a read")

    @property
    def read_only(self) -> bool:
        return self.scope is Scope.READ or self.changes is False

    def blanked(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        return dict(blank(self.arguments.for_record(arguments), self.secrets))

    @cached_property
    def _takes_caller(self) -> bool:
        return "caller" in inspect.signature(self.function).parameters

    async def run(self, subject: SubjectT, caller: Caller, arguments: Mapping[str, Any]) -> Any:
        return await self.function(subject, **arguments, **({"caller": caller} if self._takes_caller else {}))


@dataclass(frozen=True)
class Bound:
    """An operation with its subject."""

    subject: Any
    operation: Operation[Any]


class Operations(dict[str, Operation[SubjectT]]):
    """A table of operations by name. Join tables with `Operations(first | second)`."""

    def add(
        self, scope: Scope = Scope.ADMIN, **traits: Any
    ) -> Callable[[Callable[Concatenate[SubjectT, P], R]], Callable[Concatenate[SubjectT, P], R]]:
        """Decorate a function to add it. `traits` are the further fields of `Operation`."""

        def register(function: Any) -> Any:
            name, summary = function.__name__, " ".join(function.__doc__.split("\n\n")[0].split())
            arguments = Arguments.of(function)
            self[name] = Operation(
                name=name, help=summary, arguments=arguments, function=function, scope=scope, **traits
            )
            return function

        return register

    def bound_to(self, subject: SubjectT) -> dict[str, Bound]:
        return {name: Bound(subject, operation) for name, operation in self.items()}
