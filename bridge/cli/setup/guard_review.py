"""Going once through what the hub has guarded on a guess, and what its controllers leave unclear."""

from pathlib import Path

import typer

from bridge.cli.client import Client, Reply
from bridge.cli.configure.apply_edits import changing
from bridge.cli.output import say, words
from bridge.cli.setup.prompts import choose
from bridge.config.files import ConfigFiles
from bridge.config.installed_adapters import controller_platforms

MAX_WITHOUT_ASKING = 10


def review(config: Path, hub: Client) -> None:
    """An answer goes into the config, so it is not asked for again. Enter leaves a guard on, and the question open."""
    _ask_controllers_questions(config, hub)
    guarded = hub.all_pages("list_guarded", "guarded", operation=True)
    marked = ConfigFiles(config).table("entities")
    unsettled = [each for each in guarded if "guarded" not in marked.get(each["id"], {})]
    if certain := [each["name"] for each in guarded if each["why"] == "kind"]:
        say(f"Opening or starting these needs your confirmation: {words(certain)}.")
    steps = {
        "name": ("These sound like a door, a gate or an effect. Answer `light` for one that is a lamp.", _ask_name),
        "opaque": ("These are guarded because they open something, or Lintel cannot see what they do.", _ask_opaque),
    }
    for why, (heading, ask) in steps.items():
        if found := [each for each in unsettled if each["why"] == why]:
            say(f"\n{heading}")
            if len(found) <= MAX_WITHOUT_ASKING or typer.confirm(f"Go through all {len(found)} now?", default=True):
                for each in found:
                    _save(config, ("entities", each["id"]), ask(each))
    if not guarded:
        say("Nothing is guarded. If a plain relay opens a door, run `lintel guard ID always`.")


def _ask_controllers_questions(config: Path, hub: Client) -> None:
    platform_of = controller_platforms(ConfigFiles(config))
    for question in hub.query("list_questions")["questions"]:
        name, text = question["controller"], words(question["text"])
        if not question["setting"]:
            say(f"{name}: {text}")
        elif answer := choose(text, question["choices"]):
            *table, key = question["setting"]
            _save(config, (platform_of[name], name, *table), {key: answer})


def _ask_name(entity: Reply) -> Reply:
    answers: dict[str, Reply] = {"yes": {"guarded": "always" if entity["always"] else True}, "no": {"guarded": False}}
    answers["light"] = {"kind": "light"}
    return answers.get(choose(f"Keep the guard on {_named(entity)}", answers), {})


def _ask_opaque(entity: Reply) -> Reply:
    answers: dict[str, Reply] = {"yes": {"guarded": True}, "no": {"guarded": False}}
    return answers.get(choose(f"Can {_named(entity)} unlock, open or disarm anything", answers), {})


def _named(entity: Reply) -> str:
    return words(f"'{entity['name']}'" + (f" in {entity['area']}" if entity.get("area") else ""))


def _save(config: Path, table: tuple[str, ...], values: Reply) -> None:
    if values:
        with changing(config) as draft:
            for key, value in values.items():
                draft.put((*table, key), value)
