import asyncio

from hypothesis import given, settings
from hypothesis import strategies as st

from hub.access import Caller, Scope, Source
from hub.conditions import parse_condition
from hub.entities.health import check_health
from hub.entities.naming import Naming
from hub.entities.overview import ON, Overview, Tally
from hub.entities.registry import Registry
from hub.entities.selection import passing
from hub.model import Device, Kind, Report

OWNER = Caller(name="owner", source=Source.CLI, scope=Scope.ADMIN)
DEVICES = st.builds(
    Device,
    key=st.sampled_from("abcd"),
    name=st.sampled_from(["One", "Two"]),
    kind=st.sampled_from([Kind.LIGHT, Kind.SENSOR]),
    area=st.sampled_from([None, "Hall", "Attic"]),
    hidden=st.sampled_from([False, False, True]),
    secondary=st.sampled_from([False, False, True]),
)
STATES = st.dictionaries(st.sampled_from(["on", "open", "leak", "battery"]), st.sampled_from([True, False, None, 50]))
STEPS = st.lists(st.builds(Report, DEVICES, STATES, st.booleans()) | st.sampled_from([*"abcd", None]), max_size=25)


@settings(max_examples=60)
@given(STEPS)
def test_kept_figures_equal_fresh_ones_after_any_changes(steps):
    async def play():
        registry = Registry(Naming())
        registry.snapshot("home", [])
        overview = Overview(registry)
        for step in (*steps, None):
            if isinstance(step, Report):
                registry.report("home", step)
            elif step:
                registry.remove(f"home.{step}")
            else:
                await overview.refresh()
        return list(registry.entities.values()), overview, registry.clock()

    entities, overview, now = asyncio.run(play())

    shown = asyncio.run(overview.found_for(OWNER))
    found = {problem: {each.id for each in those} for problem, those in shown.items()}
    lit = {e.id for e in entities if e.kind is Kind.LIGHT and e.available and e.state.get("on") and not e.secondary}
    assert found.pop(ON, set()) == lit
    assert found == {name: {row["id"] for row in rows} for name, rows in check_health(entities, {"home"}, now).items()}
    assert overview.tally_for(OWNER) == Tally.of(entities)
    for where in ("on", "battery > 20 or not available", "open = null and leak != true"):
        assert asyncio.run(passing(where, entities)) == list(filter(parse_condition(where).holds, entities))
