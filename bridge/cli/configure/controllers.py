"""Controllers, and the rights that only the config and the terminal can change."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from bridge.cli.client import hub_if_running
from bridge.cli.configure.apply_edits import changing
from bridge.cli.configure.capture import capture
from bridge.cli.configure.connection_check import describe_connection, probe
from bridge.cli.configure.forms import Form, read_secret
from bridge.cli.exit_codes import Status
from bridge.cli.options import AsJson, ConfigFile, Pairs, Yes, one_of, pairs, require_yes
from bridge.cli.output import say, show_json, show_list, warn
from bridge.config.editing import Draft, editing
from bridge.config.files import ConfigFiles
from bridge.config.installed_adapters import adapter_of, controller_platforms, platform_of, platforms
from hub.entities.naming import THIS_SITE
from hub.errors import LintelError, Refused, SetupError, look_up

app = typer.Typer()
Writes = Literal["off", "confirm", "on"]
NO_CONTROLLERS = "There are no controllers. Add one with `lintel setup`."
Name = Annotated[str, typer.Argument(help="The controller's name.")]


@app.command()
def add(
    platform: Annotated[str, one_of(platforms())],
    name: Annotated[str, typer.Argument(help="A short name of your choice. It starts every id.")],
    settings: Pairs = None,
    *,
    url: Annotated[str | None, typer.Option(help="The same as url=….")] = None,
    writes: Annotated[Writes | None, typer.Option(help="Whether commands may reach it. Default: off.")] = None,
    test: Annotated[bool, typer.Option(help="Connect to it afterwards.")] = True,
    config: ConfigFile,
) -> None:
    """Add a controller. Its key comes from a hidden prompt or standard input, and goes into a private file.

    With no settings, it asks for them.
    """
    given = pairs(settings or ()) | {key: value for key, value in (("url", url), ("writes", writes)) if value}
    form = controller_form(config, platform, given)
    if given.keys() - {"writes"}:
        form.ask_missing_secrets()
    else:
        form.interview()
    if may_be_another_home(config, platform, form):
        if sys.stdin.isatty() or not given.keys() - {"writes"}:
            ask_site(platform, form)
        else:
            fix = f"lintel controller set {name} site={THIS_SITE}"
            warn(f"There is another {platform} controller. Run `{fix}` if both are in this home, or name its own site.")
    save_controller(config, platform, name, form)
    say(f"Added {name}, with writes {form.values.get('writes', 'off')}.")
    if test:
        say(describe_connection(*probe(config, [name])))


def controller_form(config: Path, platform: str, given: dict[str, str]) -> Form:
    look_up(platforms(), platform, "platform")
    return Form(adapter_of(platform).settings_model, config, given)


def may_be_another_home(config: Path, platform: str, form: Form) -> bool:
    """A second controller of one platform is often a second home, whose kitchen is not this one's."""
    settled = "site" in form.values or adapter_of(platform).settings_model.is_own_site
    return not settled and bool(Draft(config).files.table(platform))


def ask_site(platform: str, form: Form) -> None:
    say(f"\nThere is another {platform} controller. A command stays in this home unless it names another.")
    question = f"Which home is this one in ({THIS_SITE} for this home, or a name such as cottage)"
    form.values["site"] = typer.prompt(question).strip()


def save_controller(config: Path, platform: str, name: str, form: Form, replacing: bool = False) -> None:
    with changing(config) as draft:
        if name in controller_platforms(draft.files) and not replacing:
            raise Refused(f"There is a controller named '{name}' already. Choose another name, or remove that one.")
        draft.put((platform, name), form.table(draft, name))


@app.command("list")
def list_controllers(*, as_json: AsJson = False, config: ConfigFile) -> None:
    """List the controllers, with their state if the hub is running."""
    if hub := hub_if_running(config):
        rows = hub.call("get_overview")["controllers"]
    else:
        files = ConfigFiles(config)
        rows = [
            {"name": name, "platform": platform, "writes": files.table(platform, name).get("writes", "off")}
            for name, platform in controller_platforms(files).items()
        ]
    show_list("controllers", rows, as_json, NO_CONTROLLERS)


@app.command("test")
def try_controllers(
    name: Annotated[str | None, typer.Argument(help="Default: all.")] = None,
    *,
    as_json: AsJson = False,
    config: ConfigFile,
) -> None:
    """Say whether controllers answer, and why not. It moves nothing."""
    known = controller_platforms(ConfigFiles(config))
    if name is not None:
        look_up(known, name, "controller")
    elif not known:
        raise Refused(NO_CONTROLLERS)
    found = probe(config, [name] if name else list(known))
    if as_json:
        show_json({"controllers": found})
    else:
        say("\n".join(map(describe_connection, found)))
    raise typer.Exit(Status.DONE if all(each["online"] for each in found) else Status.FAILED)


app.command()(capture)


@app.command()
def remove(name: Name, *, yes: Yes = False, config: ConfigFile) -> None:
    """Remove a controller, its stored key, and what the config says about its entities."""
    platform_of(ConfigFiles(config), name)
    require_yes(f"Remove {name}, its key, and its entities' names and guards from the config?", yes)
    with changing(config) as draft:
        files = draft.files
        draft.remove((platform_of(files, name), name), owner=name)
        for entity_id in files.table("entities"):
            if entity_id.partition(".")[0] == name:
                draft.put(("entities", entity_id), None)
    say(f"Removed {name}.")


@app.command("key")
def store_key(
    name: Name,
    *,
    setting: Annotated[str | None, typer.Option(help="Which secret, if the platform has several.")] = None,
    config: ConfigFile,
) -> None:
    """Store a controller's key, from a hidden prompt or standard input, in a file that only you can read."""
    platform = platform_of(ConfigFiles(config), name)
    form = controller_form(config, platform, {})
    setting = setting or next(iter(form.secrets), "key")
    look_up(dict.fromkeys(form.secrets), setting, f"secret of {platform} called")
    change(name, [f"{setting}={read_secret(setting)}"], config=config)


@app.command("set")
def change(name: Name, settings: Pairs = None, *, config: ConfigFile) -> None:
    """Change a controller's settings. KEY= with no value removes one."""
    platform, given = platform_of(ConfigFiles(config), name), pairs(settings or ())
    if not given:
        raise typer.BadParameter("Say what to set, as KEY=VALUE.")
    form = controller_form(config, platform, given)
    with changing(config) as draft:
        for key, value in (dict.fromkeys(given) | form.table(draft, name)).items():
            draft.put((platform, name, key), value)
    say(f"Saved {', '.join(given)} for {name}. Try it with `lintel controller test {name}`.")


@app.command()
def writes(
    name: Name, level: Annotated[Writes, typer.Argument(help="`confirm` asks each time.")], *, config: ConfigFile
) -> None:
    """Say whether commands may reach a controller."""
    if level == "off":
        _stop_writes(config, name)
    else:
        with changing(config) as draft:
            draft.put((platform_of(draft.files, name), name, "writes"), level)
    say(f"Writes to {name}: {level}.")


def _stop_writes(config: Path, name: str) -> None:
    """No mistake elsewhere in the config may stand in the way of this."""
    try:
        with editing(config, checked=False) as draft:
            draft.put((platform_of(draft.files, name), name, "writes"), "off")
    except LintelError as error:
        if not (hub := hub_if_running(config)):
            raise
        hub.stop_writes(name)
        stopped = f"The running hub has stopped writes to {name}, but that is not saved"
        raise SetupError(f'{error}\n{stopped}. Give it `writes = "off"` as you mend the config.') from None
    if hub := hub_if_running(config):
        try:
            hub.manage("reload_config")
        except LintelError as error:
            hub.stop_writes(name)
            warn(f"The hub took up this change alone. {error}")


def guard(
    entity_id: Annotated[str, typer.Argument(metavar="ID", help="As `lintel find` shows it.")],
    level: Annotated[Literal["on", "off", "always", "default"], typer.Argument(metavar="on|off|always|default")],
    *,
    config: ConfigFile,
) -> None:
    """A guarded move needs the admin scope and a confirmation. `on` guards all but off, close and lock; `always`
    guards those too; `off` lifts a guard that the device has by its nature; `default` takes your mark away.
    """
    hub = hub_if_running(config)
    with changing(config) as draft:
        # A slip in the id would leave the real device unguarded. One that the config names may be hidden.
        if hub and entity_id not in draft.files.table("entities"):
            found = hub.call("get_entity", target=entity_id)
            if found.get("id") != entity_id:
                listed = found.get("entities", [found])
                raise Refused("Name it by its id.", [{"id": each["id"], "name": each["name"]} for each in listed])
        draft.put(("entities", entity_id, "guarded"), {"on": True, "off": False, "always": "always"}.get(level))
    say(f"Guard on {entity_id}: {level}.")
    if not hub:
        warn("The hub is not running, so the id was not checked. `lintel doctor` does that once it runs.")
