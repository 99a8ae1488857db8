import json
import re
import tomllib
from pathlib import Path

from hub.conditions import parse_condition
from tests.support.house import running_house
from tests.support.programs import eventually
from tests.support.villa import tables

DOCS = Path(__file__).parents[2] / "docs"


async def test_the_examples_of_variables_and_conditions_work(villa, tmp_path):
    pages = "".join((DOCS / name).read_text(encoding="utf-8") for name in ("variables.md", "conditions.md"))
    [config] = re.findall(r"```toml\n(.*?)```", pages, re.DOTALL)
    async with running_house(tmp_path, tables(villa, **tomllib.loads(config))) as home:
        for tool, arguments in re.findall(r"```json (\w+)\n(.*?)```", pages, re.DOTALL):
            await home.call(tool, **json.loads(arguments))
        wanted = {"house-mode": "away", "oil-tank": None, "kitchen-lamps-lit": 0, "too-cold-by": 1.5}
        wanted |= {"guests": False, "indoor-temperature": 19.5}

        async def so():
            return {key: (await home.state(f"hub.variable-{key}"))["value"] for key in wanted} == wanted

        await eventually(so)


def test_each_condition_in_the_tables_reads_a_field():
    cells = re.findall(r"^\| (`.*?`) \|", (DOCS / "conditions.md").read_text(encoding="utf-8"), re.MULTILINE)
    examples = [example for cell in cells for example in re.findall("`(.*?)`", cell)]

    assert len(examples) > 15
    assert all(parse_condition(example).references for example in examples)
