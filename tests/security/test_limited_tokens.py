"""Every tool and operation, tried by a token for one room. Whatever is outside it has Zebra or Quokka in its name."""

import json
import re

from adapters.larnitech.simulator import LarnitechSimulator
from adapters.larnitech.simulator.homes import record
from tests.support.house import running_house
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
            return [{"targets": [word], "state": {"on": True}} if part["items"].get("type") == "object" else word]
        return {"integer": number + 1, "boolean": True, "object": {word: word}}.get(part.get("type"), word)

    for number, word in enumerate(WORDS):
        given = {name: value(name, part, word, number) for name, part in schema["properties"].items()}
        required = {name: given[name] for name in schema.get("required", ())}
        yield required
        yield from (required | {name: each} for name, each in given.items() if name not in required)


async def test_no_tool_or_operation_tells_or_changes_anything_outside_a_tokens_rooms(tmp_path):
    async with LarnitechSimulator(OWN + OTHERS) as villa, MailServer() as mail:
        config = {
            "larnitech": {"villa": villa.table(), "quokka": {"url": "ws://127.0.0.1:9/api", "key": "nothing-there", "site": "home"}},
            "notify": {"mail": mail.table()},
            "areas": {"Quokka Room": {"floor": "Upstairs"}, "Bedroom": {"floor": "Upstairs"}},
        }
        async with (
            running_house(tmp_path, config, online=False) as house,
            house.assistant("kid", "admin", areas=["Bedroom"]) as kid,
        ):
            await eventually(lambda: house.hub.registry.controllers["villa"].online)
            await fill(house)
            villa.push("1:3", {"state": "leakage"})
            await eventually(lambda: villa.writes)
            toolbox, caller = house.app.wiring.toolbox, house.hub.tokens.authenticate(kid.token, "mcp")
            theirs = lambda: {row for row in house.hub.store.read("SELECT collection, key FROM documents")}  # noqa: E731
            assert await house.hub.store.saved()
            before, leaks = theirs(), {}

            calls = [(name, given) for name, bound in toolbox.tools.items() for given in attempts(bound.operation.arguments.schema)]
            for controller, offered in {"hub": toolbox.operations, "villa": house.hub.controllers["villa"].adapter.offered()}.items():
                calls += [
                    ("manage_platform", {"controller": controller, "operation": name, "arguments": given})
                    for name, bound in offered.items()
                    for given in attempts(bound.operation.arguments.schema)
                ]
            calls = [call for call in calls if ON_PURPOSE.isdisjoint((call[0], call[1].get("operation")))]
            said = set()
            # Reads first: later, its own names and refusals would repeat the words that it tried.
            for tool, given in sorted(dict.fromkeys((tool, json.dumps(given)) for tool, given in calls), key=lambda call: not reads(toolbox, *call)):
                text = (await toolbox.answer(caller, tool, json.loads(given))).text
                assert "error of its own" not in text, (tool, given)
                said |= {word for word in WORDS if word in given and (FOREIGN.search(word))} if not reads(toolbox, tool, given) else set()
                for word in said | {word for word in WORDS if word in given and FOREIGN.search(word)}:
                    text = text.replace(word, "")
                if found := FOREIGN.search(text):
                    leaks.setdefault(json.loads(given).get("operation", tool), (given, text[max(0, found.start() - 80) : found.end() + 40]))

            assert leaks == {}
            assert {address for address, _ in villa.writes} == {"1:1"}
            assert await house.hub.store.saved()
            assert before - theirs() <= {row for row in before if row[0] in ("timers", "outbox")}
            assert {alert["state"] for alert in (await house.call("get_overview"))["alerts"]} == {"firing"}


def reads(toolbox, tool, given):
    operation = toolbox.operations.get(json.loads(given).get("operation")) if tool == "manage_platform" else toolbox.tools[tool]
    return bool(operation and operation.operation.read_only)
