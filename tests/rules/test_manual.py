import re
import tomllib
from pathlib import Path

from bridge.config.loading import load_config
from tests.rules.virtual_home import on_virtual_time
from tests.simulation.clock import NOON

DOCS = Path(__file__).parents[2] / "docs"


def test_the_examples_in_the_manual_make_a_valid_config(tmp_path, monkeypatch):
    pages = "".join((DOCS / name).read_text(encoding="utf-8") for name in ("rules.md", "notifications.md"))
    examples = "".join(re.findall(r"```toml\n(.*?)```", pages, re.DOTALL))
    for name in re.findall(r"env:(\w+)", examples):
        monkeypatch.setenv(name, "not-a-real-secret")
    (tmp_path / "config.toml").write_text(f"[hub]\nlatitude = 52.5\nlongitude = 13.4\n{examples}", encoding="utf-8")
    alerting = load_config(tmp_path / "config.toml").alerting
    assert (len(alerting.rules), len(alerting.channels)) == (examples.count("[[rules]]"), examples.count("[notify."))


@on_virtual_time(NOON + 10 * 3600)
async def test_the_rules_that_open_the_page_do_what_they_say(virtual):
    example = re.findall(r"```toml\n(.*?)```", (DOCS / "rules.md").read_text(encoding="utf-8"), re.DOTALL)[0]
    async with virtual.running() as home:
        home.hub.notifier.channels["mail"] = None
        home.configure(*tomllib.loads(example)["rules"])
        await home.wait("1s")
        await home.change("Garage Door", open=True)
        await home.change("Hall Motion", motion=True)
        await home.change("Hall Motion", motion=False)
        await home.wait("4m")
        assert (home.states["Hall Light"], home.messages) == ({"on": True}, [])
        await home.wait("7m")
        assert home.states["Hall Light"] == {"on": False}
        await home.change("Sink Sensor", leak=True)
        assert home.states["Water Main"] == {"open": False}
        await home.wait("31m")
        assert [(each.rule, each.occasion) for each in home.messages] == [
            ("Garage open", "alert"),
            ("Leak", "alert"),
            ("Leak", "reminder"),
        ]
