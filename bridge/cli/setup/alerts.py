"""The alerts that most houses want. They are saved rules, so an assistant or the page can change them."""

from collections.abc import Mapping, Sequence

import typer

from bridge.cli.client import Client, Reply
from bridge.cli.output import say, words
from bridge.cli.setup.prompts import continue_on_error

OFFERS: Mapping[str, Sequence[Reply]] = {
    "leaks, smoke, fire and gas": (
        {"name": "Leak", "when": "leak = true", "urgent": True, "message": "Water at {name} in {area}"},
        {"name": "Smoke", "when": "smoke = true", "urgent": True, "message": "Smoke at {name} in {area}"},
        {"name": "Fire", "when": "fire = true", "urgent": True, "message": "Fire at {name} in {area}"},
        {"name": "Gas", "when": "gas = true", "urgent": True, "message": "Gas at {name} in {area}"},
        {"name": "Carbon monoxide", "when": "carbon_monoxide = true", "urgent": True},
    ),
    "a controller that goes offline": ({"name": "Controller offline", "when": "controller_offline", "for": "5m"},),
    "faulty sensors": ({"name": "Faulty device", "when": "fault != null", "for": "10m"},),
    "low batteries": (
        {"name": "Low battery", "when": "battery < 20", "for": "1h", "clear": "battery > 30"},
        {"name": "Battery warning", "when": "battery_low = true", "for": "1h"},
    ),
}


def offer_alerts(hub: Client) -> None:
    """Offer those that the house has devices for, and no rule for yet."""
    if not (channels := hub.call("get_rules", limit=1)["channels"]):
        say("Add a channel to be told of leaks, smoke, gas, faults and low batteries.")
        return
    taken = {text for rule in hub.all_pages("get_rules", "rules") for text in (rule["name"], rule.get("when"))}
    for subject, rules in OFFERS.items():
        new = [rule | {"notify": channels} for rule in rules if taken.isdisjoint((rule["name"], rule["when"]))]
        usable = [rule for rule in new if not hub.query("dry_run_rule", rule=rule, since="1s")["warnings"]]
        if usable and typer.confirm(f"Tell you of {subject}?", default=True):
            for rule in usable:
                with continue_on_error():
                    saved = hub.post("/api/tools/save_rule?scope=write", rule)  # An admin's rule is closed to others.
                    say(f"  {words(saved['sentence'])}")
        elif not usable and len(new) == len(rules):
            say(f"Nothing reports {subject} yet. Run the setup again when something does.")
