"""Single values: the `input_*` helpers, and devices' numbers, selects and texts."""

from datetime import date, datetime, time

from adapters.homeassistant.domain_profile import (
    POWER,
    STATE_TEXT,
    Call,
    Channel,
    HassState,
    Profile,
    choices,
    number,
    setting,
    text,
)
from adapters.homeassistant.units import Temperatures, scale_of
from hub import fields
from hub.errors import Refused
from hub.model import Field, Kind

_TEXT = Field("text", writable=True)


def _variable(channel: Channel) -> Profile:
    return Profile(Kind.VARIABLE, {"value": channel})


def boolean(_: HassState, __: Temperatures) -> Profile:
    return _variable(POWER)


def amount(now: HassState, temperatures: Temperatures) -> Profile:
    scale = scale_of(text(now.get("unit_of_measurement")) or None, text(now.get("device_class")), temperatures)
    low, high = (scale.read(number(now.get(limit))) for limit in ("min", "max"))
    step, tolerance = (number(now.get("step")), 0) if scale.factor == 1 else (None, 0.1)
    return _variable(
        Channel(
            Field("number", writable=True, unit=scale.unit, minimum=low, maximum=high, step=step, tolerance=tolerance),
            lambda now: scale.read(number(now.state)),
            lambda value: Call("set_value", {"value": scale.write(value)}),
        )
    )


def select(now: HassState, _: Temperatures) -> Profile:
    if not (known := choices(now.get("options"))):
        return _variable(STATE_TEXT)
    write = setting("select_option", "option")
    return _variable(Channel(fields.choice(*known), lambda now: now.state if now.state in known else None, write))


def free_text(now: HassState, _: Temperatures) -> Profile:
    write = setting("set_value", "value")
    if now.get("mode") == "password":
        return _variable(Channel(Field("text", writable=True, secret=True), lambda _: None, write))
    return _variable(STATE_TEXT._replace(field=_TEXT, write=write))


def date_or_time(now: HassState, _: Temperatures) -> Profile:
    key = "time" if not now.get("has_date") else "datetime" if now.get("has_time") else "date"
    shapes: dict[str, tuple[type[date | time], str, str]] = {
        "time": (time, "%H:%M:%S", "07:30"),
        "date": (date, "%Y-%m-%d", "2027-01-31"),
        "datetime": (datetime, "%Y-%m-%d %H:%M:%S", "2027-01-31 07:30"),
    }
    shape, form, example = shapes[key]

    def written(given: str) -> str:
        try:
            moment = shape.fromisoformat(given)
        except ValueError:
            moment = None
        if moment is None or getattr(moment, "tzinfo", None):
            raise Refused(f"Write it like '{example}', in Home Assistant's local time.")
        return moment.strftime(form)

    return _variable(
        Channel(_TEXT, STATE_TEXT.read, lambda given: Call("set_datetime", {key: written(given)}), written)
    )
