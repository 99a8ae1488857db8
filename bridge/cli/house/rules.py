"""Rules and their alerts, in the running hub."""

from typing import Annotated, Any

import typer

from bridge.cli.client import Reply, exit_with, hub_of
from bridge.cli.options import Area, AsJson, ConfigFile, Kind, Since, Yes, json_object, pairs
from bridge.cli.output import say, show_details, show_json, show_list, show_table, warn, words

app = typer.Typer()
Name = Annotated[str, typer.Argument(help="The rule's name.")]
Steps = Annotated[list[str] | None, typer.Option(metavar="JSON", help="A command: targets, and a state. Repeatable.")]


@app.command("list")
def list_rules(*, as_json: AsJson = False, config: ConfigFile) -> None:
    """List the rules, those of the config included."""
    rules, columns = (
        hub_of(config).all_pages("get_rules", "rules"),
        ("name", "enabled", "sentence", "made_by", "warnings"),
    )
    show_list("rules", rules, as_json, "There are no rules. Make one with `lintel rule add`.", columns)


@app.command()
def show(name: Name, *, as_json: AsJson = False, config: ConfigFile) -> None:
    """Show a rule, what it matches now, and why it last fired or did not."""
    [rule] = hub_of(config).call("get_rules", name=name)["rules"]
    if as_json:
        show_json(rule)
        return
    decisions = rule.pop("decisions")
    say(f"{words(rule.pop('sentence'))}\n")
    show_details(rule)
    say()
    show_table(decisions, empty="It has decided nothing since the hub started.")


@app.command()
def add(
    name: Name,
    more: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Any other key of a rule, such as urgent=true.")
    ] = None,
    *,
    when: Annotated[str | None, typer.Option(help="The condition, such as 'leak = true'.")] = None,
    hold: Annotated[str | None, typer.Option("--for", help="How long it must hold first.")] = None,
    at: Annotated[list[str] | None, typer.Option(help="A time, such as 07:30 or sunset-15m.")] = None,
    target: Annotated[list[str] | None, typer.Option(help="What to test. Default: all that have the field.")] = None,
    area: Area = None,
    kind: Kind = None,
    notify: Annotated[list[str] | None, typer.Option(help="A channel to tell.")] = None,
    message: Annotated[str | None, typer.Option(help="May use {name}, {area} and {value}.")] = None,
    during: Annotated[str | None, typer.Option(help="Only within, such as dark or 22:00-06:00.")] = None,
    dates: Annotated[list[str] | None, typer.Option(help="Only on, such as '12-01 to 01-06'.")] = None,
    jitter: Annotated[str | None, typer.Option(help="Fire up to this much later than --at, at random.")] = None,
    armed_by: Annotated[str | None, typer.Option(help="A condition that must have held since it last fired.")] = None,
    then: Steps = None,
    keep: Steps = None,
    linger: Annotated[str | None, typer.Option(help="How long --keep goes on after the condition clears.")] = None,
    on_clear: Steps = None,
    unset: Annotated[list[str] | None, typer.Option(metavar="KEY", help="Remove this key from the rule.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Save nothing; say when it would have fired.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
    config: ConfigFile,
) -> None:
    """Make a rule, or change the given keys of the one with this name.

    --then runs when it fires, and --on-clear when it ends. --keep holds a state meanwhile, and then puts it back.
    """
    rule: dict[str, Any] = {"name": name, "when": when, "for": hold, "armed_by": armed_by, "linger": linger}
    rule |= {"at": at, "jitter": jitter, "during": during, "dates": dates}
    rule |= {"targets": target, "area": area, "kind": kind, "notify": notify, "message": message}
    steps = {"then": then, "keep": keep, "on_clear": on_clear}
    rule |= {key: [json_object(each) for each in given] for key, given in steps.items() if given}
    rule |= {"unset": unset, "dry_run": dry_run} | pairs(more or ())
    reply = hub_of(config).change("save_rule", rule, yes)
    if as_json or "saved" not in reply:
        exit_with(reply, as_json)
    say(words(f"{reply['saved'].capitalize()} {reply['name']}: {reply['sentence']}"))
    for warning in reply["warnings"]:
        warn(words(warning))


@app.command("test")
def replay(name: Name, *, since: Since = None, as_json: AsJson = False, config: ConfigFile) -> None:
    """Say when a rule would have fired, by the stored history. Nothing is sent or moved."""
    exit_with(hub_of(config).query("dry_run_rule", name=name, since=since), as_json)


@app.command()
def enable(name: Name, *, config: ConfigFile) -> None:
    """Put a rule in force."""
    _say_state(hub_of(config).call("save_rule", name=name, enabled=True))


@app.command()
def disable(name: Name, *, config: ConfigFile) -> None:
    """Switch a rule off, and keep it."""
    _say_state(hub_of(config).call("save_rule", name=name, enabled=False))


def _say_state(rule: Reply) -> None:
    say(f"{words(rule['name'])} is {'on' if rule['enabled'] else 'off'}.")


@app.command()
def remove(name: Name, *, config: ConfigFile) -> None:
    """Delete a rule. One that is in the config is removed there."""
    hub_of(config).manage("delete_rule", name=name)
    say(f"Removed {words(name)}.")


def alerts(
    *,
    acknowledge: Annotated[
        str | None, typer.Option("--ack", metavar="ALERT", help="End the reminders of an alert, or of a rule's.")
    ] = None,
    snooze: Annotated[str | None, typer.Option(metavar="ALERT", help="Silence it for a while.")] = None,
    reopen: Annotated[str | None, typer.Option(metavar="ALERT", help="Take back --ack or --snooze.")] = None,
    duration: Annotated[str | None, typer.Option("--for", help="How long to snooze. Default: 1h.")] = None,
    state: Annotated[str | None, typer.Option(help="Only these, such as firing or cleared.")] = None,
    as_json: AsJson = False,
    config: ConfigFile,
) -> None:
    hub = hub_of(config)
    for action, alert in (("acknowledge", acknowledge), ("snooze", snooze), ("reopen", reopen)):
        reply = hub.call("update_alert", alert=alert, action=action, duration=duration) if alert else {}
        if warning := reply.get("warning"):
            warn(warning)
    found = hub.all_pages("list_alerts", "alerts", operation=True, state=state)
    columns = "id", "rule", "state", "name", "since", "snoozed_until", "message"
    show_list("alerts", found, as_json, "There are no alerts.", columns)
