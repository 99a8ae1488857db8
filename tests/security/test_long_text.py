"""Every tool and operation, given far too much text in each argument in turn."""

from hub.access import Source
from tests.support.house import running_house
from tests.support.villa import CEILING, tables

LONG = "a1" * 30_000
MAX_STORED = 25_000
"""More than any one thing that may be stored: a message."""


def attempts(schema):
    def value(name, part, text):
        if name == "state":
            return {"on": True} if text is CEILING else {"on": text}
        if "enum" in part:
            return part["enum"][0]
        if part.get("type") == "array":
            step = {"targets": [CEILING], "state": {"on": True}} | ({} if text is CEILING else {"tag": text})
            return [step if part.get("items", {}).get("type") == "object" else text]
        return {"integer": 1, "boolean": False, "object": {text: text}}.get(part.get("type"), text)

    parts = schema["properties"]
    for number, name in enumerate(parts):
        usual = {each: value(each, parts[each], CEILING) for each in schema.get("required", ())}
        usual |= {"name": f"Thing {len(parts)} {number}"} if "name" in usual else {}
        usual |= {"when": "leak"} if "when" in parts else {}
        usual |= {"targets": [CEILING], "delay": "1h"} if {"targets", "delay"} <= parts.keys() else {}
        yield name, usual | {name: value(name, parts[name], LONG)}


async def test_long_text_is_neither_stored_nor_repeated(villa, tmp_path):
    async with running_house(tmp_path, tables(villa)) as house:
        toolbox, store, faults = house.app.wiring.toolbox, house.hub.store, []
        admin = house.hub.tokens.authenticate(house.token, Source.MCP)
        for name, bound in (toolbox.tools | toolbox.operations).items():
            for argument, given in attempts(bound.operation.arguments.schema):
                outer = {"controller": "hub", "operation": name, "arguments": given}
                call = (name, given) if name in toolbox.tools else ("manage_platform", outer)
                text = (await toolbox.answer(admin, *call)).text
                if LONG in text or "error of its own" in text:
                    faults.append((name, argument, text[:100]))

        await house.call("get_audit_log")
        assert await store.saved()
        for table, column in (("documents", "body"), ("commands", "arguments"), ("outcomes", "details")):
            faults += store.read(f"SELECT substr({column}, 1, 200) FROM {table} WHERE length({column}) > {MAX_STORED}")
        assert not faults, "\n".join(map(str, faults))
