import json
import re
from pathlib import Path

from tests.support.villa import BED_CEILING, CEILING, SPOTS, STRIP, written


async def test_the_opening_examples_of_the_search_page_run(home, villa):
    page = (Path(__file__).parents[2] / "docs" / "search.md").read_text(encoding="utf-8")
    for line in re.search(r"```json\n(.*?)```", page, re.DOTALL)[1].splitlines():
        arguments = json.loads(line)
        await home.call(arguments.pop("tool"), **arguments)

    assert written(villa).count(CEILING) == 2 and {SPOTS, STRIP} < set(written(villa))
    assert BED_CEILING not in written(villa)
