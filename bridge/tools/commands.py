"""The tools that change the house. Each only hands its arguments to the command pipeline."""

from typing import Annotated, Any

from pydantic import AfterValidator, WithJsonSchema

from hub.access import Caller, Scope
from hub.arguments import about
from hub.commands.requested_changes import Order, Transition
from hub.core import Hub
from hub.entities.selection import AnyKind
from hub.operations import Operations, Reply
from hub.times import Seconds

TOOLS = Operations[Hub]()


def _storable(number: int) -> int:
    return max(-1, min(number, 2**62))


CommandId = Annotated[int, AfterValidator(_storable)]
Targets = Annotated[tuple[str, ...], about("Ids, names or phrases such as 'kitchen lights'.")]
Preview = Annotated[bool, about("Only show the plan.")]
Delay = Annotated[Seconds | None, about("Start later, e.g. '10m'.")]
Exclude = Annotated[tuple[str, ...], about("Targets or areas to leave out.")]
Where = Annotated[str | None, about("Only where this holds, e.g. 'on = true'.")]
Duration = Annotated[Seconds | None, about("Put back after this long.")]


@TOOLS.add(Scope.WRITE, self_recording=True)
async def set_state(
    hub: Hub,
    caller: Caller,
    state: Annotated[
        dict[str, Any],
        about(
            "Fields: on, brightness 0-100, color, kelvin, open, position 0-100, locked, target, mode, speed, value… "
            "'+10' and '-2' are relative."
        ),
    ],
    targets: Targets = (),
    area: str | None = None,
    kind: AnyKind | None = None,
    controller: str | None = None,
    tag: str | None = None,
    exclude: Exclude = (),
    where: Where = None,
    transition: Annotated[Transition | None, about("Fade time, e.g. '3s'.")] = None,
    delay: Delay = None,
    duration: Duration = None,
    preview: Preview = False,
) -> Reply:
    """Change devices by name, phrase, area or kind; no lookup is needed first. Gives each device's true outcome:
    say "done" only for confirmed or unchanged.
    """
    timing = {"transition": transition, "delay": delay, "duration": duration}
    selector = {"targets": targets, "area": area, "kind": kind, "controller": controller, "tag": tag}
    order = Order(state=state, exclude=exclude, where=where, **selector, **timing)
    return await hub.commands.command(caller, [order], "set_state", preview=preview)


@TOOLS.add(Scope.WRITE, self_recording=True)
async def run_action(
    hub: Hub,
    caller: Caller,
    targets: Targets,
    action: Annotated[str, about("activate, stop, toggle, or one that get_entity lists.")] = "activate",
    arguments: dict[str, Any] | None = None,
    exclude: tuple[str, ...] = (),
    where: str | None = None,
    transition: Transition | None = None,
    delay: Delay = None,
    duration: Duration = None,
    preview: Preview = False,
) -> Reply:
    """Run a scene, sequence or automation, or an action of a device."""
    timing = {"transition": transition, "delay": delay, "duration": duration}
    order = Order(targets=targets, action=action, arguments=arguments or {}, exclude=exclude, where=where, **timing)
    return await hub.commands.command(caller, [order], "run_action", preview=preview)


@TOOLS.add(Scope.WRITE, self_recording=True)
async def run_batch(
    hub: Hub,
    caller: Caller,
    steps: Annotated[
        list[Annotated[Order, WithJsonSchema({"type": "object"})]],
        about("Each has the arguments of set_state or run_action.", min_length=1, max_length=100),
    ],
    preview: Preview = False,
) -> Reply:
    """Check several steps as a whole, then run them in order. Stops at a step that does not succeed."""
    return await hub.commands.command(caller, steps, "run_batch", preview=preview)


@TOOLS.add(Scope.WRITE, self_recording=True)
async def confirm(hub: Hub, caller: Caller, token: str, decline: bool = False) -> Reply:
    """Carry out a command that answered with a confirm_token. Call it only after the person has said yes."""
    return await (hub.commands.decline if decline else hub.commands.confirm)(caller, token)


@TOOLS.add(Scope.WRITE, self_recording=True)
async def undo(
    hub: Hub, caller: Caller, command: Annotated[CommandId | None, about("Default: your last.")] = None
) -> Reply:
    """Put back what a command changed, and say what cannot be put back."""
    return await hub.commands.undo(caller, command)
