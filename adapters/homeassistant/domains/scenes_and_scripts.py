"""What runs other things: buttons, scenes, scripts and automations."""

from adapters.homeassistant.domain_profile import ON_OFF, POWER, Command, HassState, Profile, flag
from adapters.homeassistant.units import Temperatures
from hub import fields
from hub.model import Action, Kind, Role

PRESS = "press"


def button(now: HassState, _: Temperatures) -> Profile:
    """Integrations offer "unlatch" and "open the gate" as plain buttons."""
    press = Command(Action("Press it."), PRESS, opaque=now.get("device_class") != "identify")
    return Profile(Kind.BUTTON, commands={PRESS: press}, events=(PRESS,))


def scene(now: HassState, _: Temperatures) -> Profile:
    """Home Assistant's own scenes list what they set. One that lives in a vendor's bridge does not."""
    activate = Command(fields.ACTIVATE, "turn_on", opaque=not isinstance(now.get("entity_id"), list))
    return Profile(Kind.SCENE, commands={"activate": activate})


def script(_: HassState, __: Temperatures) -> Profile:
    commands = {
        "activate": Command(fields.ACTIVATE, "turn_on", opaque=True),
        "stop": Command(fields.STOP, "turn_off", expect={"running": False}),
    }
    return Profile(Kind.SCENE, {"running": flag(ON_OFF)}, commands, Role.SCRIPT)


def automation(_: HassState, __: Temperatures) -> Profile:
    return Profile(Kind.AUTOMATION, {"enabled": POWER}, {"activate": Command(fields.ACTIVATE, "trigger", opaque=True)})
