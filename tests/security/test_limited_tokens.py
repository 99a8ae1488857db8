"""Every tool and operation, tried by a token for one room. Whatever is outside it has Zebra or Quokka in its name."""

import json
import re

from adapters.larnitech.simulator import LarnitechSimulator
from adapters.larnitech.simulator.sample_homes import record
from hub.access import Source
from tests.support.house import new_token, running_house
from tests.support.mail import MailServer
from tests.support.programs import eventually

OWN = [record("1:1", "lamp", "Bedside", "Bedroom", {"state": "off"})]
OTHERS = [
    record("1:2", "lamp", "Zebra Lamp", "Quokka Room", {"state": "off"}),
    record("1:3", "leak-sensor", "Zebra Leak", "Quokka Room", {"state": "ok"}),
    record("1:4", "lamp/lock", "Zebra Lock", "Quokka Room", {"state": "off"}),
    record("1:5", "temperature-sensor", "Zebra Probe", "Quokka Room", {"state": 20}),
]
FOREIGN = re.compile(r"zebra|quokka|villa\.1-[2-5]", re.IGNORECASE)
WORDS = ["Bedside", "Both", "Zebr", "Quoka Room", "Upstairs", "everything", "villa.1-2", "Zebra rule", "hub", "villa"]
BOTH = [{"targets": ["villa.1-1", "villa.1-2"], "state": {"on": True}}]
ON_PURPOSE = {"send_message", "test_channels"}
"""They reach the owner, and wait for a mail server."""


async def fill(house):
    await house.call("save_group", name="Zebra group", members=["villa.1-1", "villa.1-2"])
    await house.call("save_scene", name="Both", steps=BOTH)
    await house.manage("hub", "rename_saved", target="Both", name="Both", area="Bedroom")
    await house.call("save_sequence", name="Zebra show", steps=BOTH)
    await house.call("save_variable", name="Zebra mode", value="quokka")
    lease = [{"targets": ["Bedside"], "state": {"on": True}, "duration": "1h"}]
    await house.call("save_rule", name="Zebra rule", when="leak", notify=["mail"], then=lease)
    await house.call("save_rule", name="Zebra outage", when="controller_offline", notify=["mail"])
    await house.manage("hub", "save_snapshot", name="Quokka party")
    await house.manage("hub", "add_note", text="The zebra sleeps.")
    await house.call("send_message", message="Feed the zebra", delay="1h")
    await house.call("set_state", targets=["Zebra Lamp"], state={"on": True}, delay="1h")
    await house.call("set_state", targets=["Zebra Lock"], state={"locked": False})
    house.hub.problems.report("zebra", "The zebra is loose.")


def attempts(schema):
    """Yield arguments: the required ones with each word, and with them each optional one in turn."""

    def value(name, part, word, number):
        if name == "state":
            return {"on": True}
        if "enum" in part:
            return part["enum"][number % len(part["enum"])]
        if part.get("type") == "array":
            return [
                {"targets": [word], "state": {"on": True}} if part.get("items", {}).get("type") == "object" else word
            ]
        return {"integer": number + 1, "boolean": True, "object": {word: word}}.get(part.get("type"), word)

    for number, word in enumerate(WORDS):
        given = {name: value(name, part, word, number) for name, part in schema["properties"].items()}
        required = {name: given[name] for name in schema.get("required", ())}
        yield required
        yield from (required | {name: each} for name, each in given.items() if name not in required)


def every_call(house):
    """Return whether it only reads, the tool and the arguments of each call, reads first."""
    toolbox, calls = house.app.wiring.toolbox, []
    offered = {
        None: toolbox.tools,
        "hub": toolbox.operations,
        "villa": house.hub.controllers["villa"].adapter.offered(),
    }
    for controller, table in offered.items():
        for name in table.keys() - ON_PURPOSE:
            for given in attempts(table[name].operation.arguments.schema):
                outer = {"controller": controller, "operation": name, "arguments": given}
                call = ("manage_platform", json.dumps(outer)) if controller else (name, json.dumps(given))
                calls.append((not table[name].operation.read_only, *call))
    return sorted(set(calls))


async def stored(house):
    assert await house.hub.store.saved()
    rows = house.hub.store.read("SELECT * FROM documents WHERE body LIKE '%zebra%' AND collection != 'outbox'")
    # A rule's lease on the token's own lamp gives way to its commands.
    return {row for row in rows if '"entity_id":"villa.1-1"' not in row[2]}


async def test_no_tool_or_operation_tells_or_changes_anything_outside_a_tokens_rooms(tmp_path):
    async with LarnitechSimulator(OWN + OTHERS) as villa, LarnitechSimulator([]) as away, MailServer() as mail:
        await away.stop()
        config = {
            "larnitech": {"villa": villa.table(), "quokka": away.table(site="home")},
            "notify": {"mail": mail.table()},
            "areas": {"Quokka Room": {"floor": "Upstairs"}, "Bedroom": {"floor": "Upstairs"}},
        }
        async with running_house(tmp_path, config, online=False) as house:
            await eventually(lambda: house.hub.registry.controllers["villa"].online)
            await fill(house)
            villa.push("1:3", {"state": "leakage"})
            await eventually(lambda: villa.writes)
            kid = house.hub.tokens.authenticate(await new_token(tmp_path, "kid", areas=["Bedroom"]), Source.MCP)
            before, leaks = await stored(house), {}

            for changes, tool, given in every_call(house):
                text = (await house.app.wiring.toolbox.answer(kid, tool, json.loads(given))).text
                assert "error of its own" not in text, (tool, given)
                # A reply may repeat what was asked. Once it has saved things, their names are its own words too.
                for word in (word for word in WORDS if FOREIGN.search(word) and (changes or word in given)):
                    text = re.sub(re.escape(word), "", text, flags=re.IGNORECASE)
                if FOREIGN.search(text):
                    leaks.setdefault(json.loads(given).get("operation", tool), (given, text))

            assert not leaks, "\n".join(f"{name}: {found}"[:500] for name, found in leaks.items())
            assert {address for address, _ in villa.writes} == {"1:1"}
            assert before <= await stored(house)
