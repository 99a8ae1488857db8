"""Adds the tools that need nothing but the hub."""

from functools import partial

from bridge.config.loading import Config
from bridge.interface_base import Interface, Wiring
from bridge.reports import inventory
from bridge.tools import (
    alerts,
    audit,
    commands,
    diagnostics,
    docs_and_notes,
    entities,
    history,
    labels,
    overview,
    platform_operations,
    presence_replay,
    problems,
    rules,
    scenes,
    snapshots,
    statistics,
    timers_and_confirmations,
    variables,
    watch_changes,
)


class CoreTools(Interface):
    """Lists each table of tools and operations with the subject that it works on."""

    def __init__(self, wiring: Wiring, config: Config) -> None:
        super().__init__(wiring, config)
        hub, toolbox = wiring.hub, wiring.toolbox
        toolbox.add_tools(toolbox, overview.TOOLS)
        for module in (entities, commands, history, statistics, audit, labels, scenes, rules, alerts, docs_and_notes):
            toolbox.add_tools(hub, module.TOOLS)
        toolbox.add_tools(hub.variable_editor, variables.TOOLS)
        toolbox.add_tools(watch_changes.RecentChanges(hub), watch_changes.TOOLS)
        toolbox.add_tools(toolbox, platform_operations.TOOLS)

        for module in (entities, timers_and_confirmations, history, inventory, labels, scenes, snapshots):
            toolbox.add_operations(hub, module.OPERATIONS)
        for module in (rules, alerts, problems, docs_and_notes, diagnostics):
            toolbox.add_operations(hub, module.OPERATIONS)
        toolbox.add_operations(hub.variable_editor, variables.OPERATIONS)
        toolbox.add_operations(hub.presence, presence_replay.OPERATIONS)
        toolbox.overview += [partial(alerts.overview, hub), partial(docs_and_notes.preferences, hub)]
