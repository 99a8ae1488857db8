"""Adds the tools that need nothing but the hub."""

from functools import partial

from bridge.config.loading import Config
from bridge.part import Part, Wiring
from bridge.tools import (
    alerts,
    audit,
    commands,
    diagnostics,
    entities,
    history,
    labels,
    overview,
    pending,
    platforms,
    presence,
    problems,
    reference,
    rules,
    scenes,
    snapshots,
    variables,
    watching,
)


class CoreTools(Part):
    def __init__(self, wiring: Wiring, config: Config) -> None:
        super().__init__(wiring, config)
        hub, toolbox = wiring.hub, wiring.toolbox
        toolbox.add_tools(toolbox, overview.TOOLS)
        for table in (entities.TOOLS, commands.TOOLS, history.TOOLS, audit.TOOLS, labels.TOOLS, scenes.TOOLS):
            toolbox.add_tools(hub, table)
        toolbox.add_tools(watching.Recent(hub), watching.TOOLS)
        toolbox.add_tools(hub, reference.TOOLS)
        toolbox.add_tools(toolbox, platforms.TOOLS)
        for table in (pending.OPERATIONS, labels.OPERATIONS, scenes.OPERATIONS, diagnostics.OPERATIONS):
            toolbox.add_operations(hub, table)
        for module in (rules, alerts):
            toolbox.add_tools(hub, module.TOOLS)
            toolbox.add_operations(hub, module.OPERATIONS)
        toolbox.add_operations(hub, problems.OPERATIONS)
        toolbox.overview += [partial(alerts.overview, hub), partial(reference.preferences, hub)]
        toolbox.add_operations(hub, snapshots.OPERATIONS)
        toolbox.add_tools(hub.variable_editor, variables.TOOLS)
        toolbox.add_operations(hub.variable_editor, variables.OPERATIONS)
        toolbox.add_operations(hub.presence, presence.OPERATIONS)
        toolbox.add_operations(hub, reference.OPERATIONS)
