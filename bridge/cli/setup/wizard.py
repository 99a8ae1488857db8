"""The guided way from nothing to a working house. Each step is saved as it ends, so it can be left and run again."""

import re
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated

import typer

from bridge.cli.client import hub_if_running
from bridge.cli.configure.apply_edits import changing
from bridge.cli.configure.assistants import ASSISTANTS, connect
from bridge.cli.configure.connection_check import describe_connection, probe
from bridge.cli.configure.controllers import ask_site, controller_form, may_be_another_home, save_controller
from bridge.cli.configure.forms import Form
from bridge.cli.configure.notify_channels import channel_form, save_channel, try_channels
from bridge.cli.options import ConfigFile
from bridge.cli.output import progress, say, words
from bridge.cli.running import system_service
from bridge.cli.running.background_hub import using_hub
from bridge.cli.running.port_check import available, is_taken
from bridge.cli.setup.alerts import offer_alerts
from bridge.cli.setup.discovery import discover
from bridge.cli.setup.guard_review import review
from bridge.cli.setup.location import ask_location
from bridge.cli.setup.prompts import choose, continue_on_error
from bridge.config.data_dir_marker import data_dir_in_use
from bridge.config.editing import Draft
from bridge.config.files import ConfigFiles
from bridge.config.installed_adapters import controller_platforms, platforms
from bridge.config.loading import CONTROLLER_NAME, TAKEN_NAMES
from bridge.notify.settings import CHANNEL_TYPES
from bridge.single_instance import is_claimed, wait_until
from hub.text import fold

STOP_TIMEOUT = 30
WRITES = "May Lintel change things on it? With `confirm` it asks you each time; with `off` it only looks"


def setup(
    *,
    search: Annotated[
        bool, typer.Option(help="Look for controllers on this machine, and listen for those that announce themselves.")
    ] = True,
    config: ConfigFile,
) -> None:
    """It tries each thing as you add it. Run it again at any time to add more."""
    _begin(config)
    say(f"This sets up {config}. Each step is saved as you go, and Ctrl-C leaves.")
    say("\n1. Controllers")
    _list(controller_platforms(ConfigFiles(config)))
    if search:
        _offer_discovered(config)
    while platform := choose("Add a controller", platforms()):
        _add_controller(config, platform, {})
    say("\n2. The house's place")
    with continue_on_error():
        ask_location(config)
    say("\n3. Messages, to your phone (pushover), by e-mail, or to any other service (apprise)")
    _list(ConfigFiles(config).table("notify"))
    while kind := choose("Add a channel", CHANNEL_TYPES):
        _add_channel(config, kind)
    say("\n4. What is guarded or unclear")
    with continue_on_error():
        _finish_with_hub(config)
    say("\n6. Your assistant")
    while client := choose("Connect", ASSISTANTS):
        with continue_on_error():
            connect(client, install=True, config=config)
    say("\n7. Running")
    _offer_service(config)
    say("\n`lintel open` shows the house in your browser, and `lintel doctor` checks everything.")


def _begin(config: Path) -> None:
    if config.expanduser().exists():
        Draft(config).check()
        return
    with changing(config) as draft:
        usual = draft.check()
        for table, address in (("hub", usual.setup.home.listen), ("mqtt", usual.mqtt.listen)):
            if is_taken(address):
                draft.put((table, "listen"), free := available(address))
                say(f"Another program has {address}, so [{table}] listens on {free}.")


def _offer_discovered(config: Path) -> None:
    with progress("Looking for controllers"):
        found = discover()
    for platform, url in found:
        files = ConfigFiles(config)
        if url in (text.rstrip("/") for _, text in files.texts()):
            continue
        if known := files.table(platform):
            say(f"To reach one that you have at {url}, answer no and run `lintel controller set NAME url={url}`.")
        if typer.confirm(f"Something answers at {url}, where {platform} would. Add it?", default=not known):
            _add_controller(config, platform, {"url": url})


def _add_controller(config: Path, platform: str, given: dict[str, str]) -> None:
    def fault() -> str | None:
        [found] = probe(config, [name])
        if found["online"]:
            say(describe_connection(found))
        return None if found["online"] else describe_connection(found)

    name = _name(platform, controller_platforms(ConfigFiles(config)))
    form = controller_form(config, platform, given)
    form.interview()
    if may_be_another_home(config, platform, form):
        ask_site(platform, form)
    form.values["writes"] = choose(f"\n{WRITES}", ("off", "confirm", "on"), default="off")
    _save_and_try(form, lambda replacing: save_controller(config, platform, name, form, replacing), fault)


def _add_channel(config: Path, kind: str) -> None:
    def fault() -> str | None:
        if not (error := try_channels(config, [name])[name]):
            say("A test message is on its way.")
        return error

    name = _name(kind, ConfigFiles(config).table("notify"))
    form = channel_form(config, kind, {})
    form.interview()
    _save_and_try(form, lambda replacing: save_channel(config, name, form, replacing), fault)


def _save_and_try(form: Form, save: Callable[[bool], None], fault: Callable[[], str | None]) -> None:
    saved = False
    while True:
        with continue_on_error():
            save(saved)
            saved = True
            if not (problem := fault()):
                return
            say(words(problem))
        if not form.revise("keep it as it is" if saved else "give it up"):
            return


def _finish_with_hub(config: Path) -> None:
    """Only a hub knows what is guarded, and can save rules. One that is started for this is stopped again."""
    data_dir = data_dir_in_use(config)
    was_running = is_claimed(data_dir)
    with using_hub(config, data_dir) as wait_for_hub:
        with progress("Starting the hub"):
            hub = wait_for_hub()
        controllers = list(controller_platforms(ConfigFiles(config)))
        for each in probe(config, controllers):
            if not each["online"]:
                say(f"{describe_connection(each)} Run the setup again once it answers.")
        with continue_on_error():
            review(config, hub)
        probe(config, controllers)  # An answer may have made one connect anew.
        say("\n5. Alerts")
        offer_alerts(hub)
    if not was_running:
        wait_until(lambda: not is_claimed(data_dir), STOP_TIMEOUT)


def _offer_service(config: Path) -> None:
    if hub_if_running(config):
        say("The hub is running, and has taken all this up.")
        return
    say("Your assistant starts the hub when it needs it. Alerts and history need one that always runs.")
    if any(map(shutil.which, ("launchctl", "systemctl", "reg.exe"))):
        with continue_on_error():
            if typer.confirm("Keep it running in the background?", default=True):
                system_service.start_service(config)
                return
    say("To run it in a terminal: `lintel serve`.")


def _list(names: Iterable[str]) -> None:
    if names:
        say(f"You have: {', '.join(names)}.")


def _name(suggested: str, taken: Iterable[str]) -> str:
    taken = {*taken, *TAKEN_NAMES}
    while True:
        typed = typer.prompt("A short name for it", None if suggested in taken else suggested)
        name = "-".join(fold(typed).split())
        if re.fullmatch(CONTROLLER_NAME, name) and name not in taken:
            return name
        say("Choose one that is not in use, of a-z, 0-9, _ and -.")
