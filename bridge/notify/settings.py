"""The tables [notify.*], [[rules]], [alerts] and [webhooks]."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from email.utils import parseaddr
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from bridge.config.files import ConfigFiles
from bridge.notify.webhook_policy import WebhookSettings
from hub.errors import Refused, suggest
from hub.rules.calendar import check_place, parse_window
from hub.rules.repository import MAX_RULES
from hub.rules.rule import Rule, WindowText
from hub.settings import HubSettings, OneOrMany, Secret, Settings, Words
from hub.times import Seconds

CHANNEL_NAME = r"[\w-]{1,40}"
_PRIORITIES = {"lowest": -2, "low": -1, "normal": 0, "high": 1, "emergency": 2}
_PORTS = {"starttls": 587, "ssl": 465, "none": 25}


def _mailbox(given: str) -> str:
    if not given.isprintable() or given.count("@") != 1 or not re.fullmatch(r"[^@\s]+@[^@\s]+", parseaddr(given)[1]):
        raise ValueError("write one address, such as 'me@example.org'. Several go in a list")
    return given


def _priority(given: object) -> object:
    if isinstance(given, str) and given.strip().lower() not in _PRIORITIES:
        raise ValueError(f"write a number from -2 to 2, or one of: {', '.join(_PRIORITIES)}")
    return _PRIORITIES[given.strip().lower()] if isinstance(given, str) else given


def _host(given: str) -> str:
    if not re.fullmatch(r"[\w.-]+|[0-9a-fA-F]*(:[0-9a-fA-F]*){2,}", given):
        raise ValueError("write the server's name alone, such as 'smtp.example.org'. The port goes in `port`")
    return given


Mailbox = Annotated[str, AfterValidator(_mailbox)]


class PushoverSettings(Settings):
    """A Pushover channel."""

    type: Literal["pushover"] = Field(description="The kind of channel.")
    user_key: Secret = Field(description="Your user key, or a group's.")
    token: Secret = Field(description="The API token of an application that you registered.")
    title: str | None = Field(
        None, max_length=100, description="Put in front of every title, such as the house's name."
    )
    priority: Annotated[int, BeforeValidator(_priority)] = Field(
        0, ge=-2, le=2, description="-2 to 2, or `lowest`, `low`, `normal`, `high`, `emergency`."
    )
    sound: str | None = Field(None, description="Default: the one chosen on the phone.")
    device: Words = Field((), description="Default: all of the user's devices.")
    retry: Seconds = Field(
        60, ge=30, description="How often an emergency rings again; at least 30 s and a 50th of `expire`."
    )
    expire: Seconds = Field(3600, gt=0, le=10800, description="When an emergency stops ringing; at most 3 hours.")
    api_url: str = Field("https://api.pushover.net", pattern=r"^https?://", description="For a relay or a test.")


class EmailSettings(Settings):
    """An e-mail channel."""

    type: Literal["email"] = Field(description="The kind of channel.")
    host: Annotated[str, AfterValidator(_host)] = Field(description="The SMTP server.")
    port: int | None = Field(None, ge=1, le=65535, description="Default: 587, 465 or 25, to suit `security`.")
    security: Literal["starttls", "ssl", "none"] | None = Field(
        None, description="Default: `ssl` on port 465, else `starttls`."
    )
    verify: bool = Field(True, description="Check the server's certificate.")
    username: str | None = Field(None, description="Leave out if the server needs no login.")
    password: Secret | None = Field(None, description="Goes with `username`.")
    sender: Mailbox = Field(alias="from", description="Such as `House <house@example.org>`.")
    to: Annotated[tuple[Mailbox, ...], OneOrMany] = Field(min_length=1, description="Each gets a mail of its own.")

    @model_validator(mode="after")
    def _whole_login(self) -> Self:
        if bool(self.username) != bool(self.password):
            raise ValueError("`username` and `password` go together")
        if self.password and not f"{self.username}{self.password.get_secret_value()}".isascii():
            raise ValueError("an SMTP login takes only ASCII characters. Make an app password with your provider")
        return self

    @property
    def connection(self) -> tuple[str, int]:
        security = self.security or ("ssl" if self.port == _PORTS["ssl"] else "starttls")
        return security, self.port or _PORTS[security]


class AppriseSettings(Settings):
    """A channel for any other service that apprise knows."""

    type: Literal["apprise"] = Field("apprise", description="The kind of channel. It can be left out.")
    url: Secret = Field(description="Any address that apprise knows, such as `ntfys://ntfy.example.org/house`.")

    @model_validator(mode="after")
    def _known_service(self) -> Self:
        from bridge.notify.apprise_services import service_at

        if service_at(self.url.get_secret_value()) is None:
            raise ValueError("apprise cannot use this `url`. Its forms are at https://appriseit.com/services/")
        return self


ChannelSettings = PushoverSettings | EmailSettings | AppriseSettings
CHANNEL_TYPES: Mapping[str, type[ChannelSettings]] = {
    "pushover": PushoverSettings,
    "email": EmailSettings,
    "apprise": AppriseSettings,
}


class AlertSettings(Settings):
    """When and how often alerts are sent."""

    quiet_hours: WindowText | None = Field(None, description="Hold all but urgent alerts, such as `22:00-07:00`.")
    fold: Seconds = Field(5, le=3600, description="A rule's messages within this time of its last become one summary.")
    settle: Seconds = Field(
        600, description="An alert that returns within this time must stay away as long before its next all-clear."
    )
    problems: Words | None = Field(
        None, description="The channels that are told of the hub's own problems. Default: all but webhooks."
    )


@dataclass(frozen=True)
class AlertingSettings:
    """All of the config that rules and notifications need."""

    channels: Mapping[str, ChannelSettings]
    rules: Sequence[Rule]
    alerts: AlertSettings
    webhooks: WebhookSettings


def check_alerting(files: ConfigFiles, home: HubSettings) -> AlertingSettings:
    """Check [notify.*], [[rules]], [alerts] and [webhooks]."""
    channels = {name: _channel(files, name) for name in files.table("notify")}
    alerts = files.check(AlertSettings, files.table("alerts"), "alerts")
    try:
        check_place(home, parse_window(alerts.quiet_hours))
    except Refused as refusal:
        raise files.mistake(("alerts", "quiet_hours"), str(refusal)) from None
    webhooks = files.check(WebhookSettings, files.table("webhooks"), "webhooks")
    for name in () if webhooks.enabled else alerts.problems or ():
        if name not in channels:
            raise files.mistake(("alerts", "problems"), f"there is no channel '{name}'. {suggest(name, channels)}")
    return AlertingSettings(channels, _rules(files, home, channels, webhooks), alerts, webhooks)


def channel_type(table: Mapping[str, object]) -> str:
    """A `url` is an address of apprise, also with `type = "pushover"` or `"email"` and nothing else beside it."""
    kind = str(table.get("type", "apprise" if "url" in table else ""))
    return "apprise" if kind in CHANNEL_TYPES and table.keys() == {"type", "url"} else kind


def _channel(files: ConfigFiles, name: str) -> ChannelSettings:
    if not isinstance(table := files.table("notify")[name], dict) or not re.fullmatch(CHANNEL_NAME, name):
        raise files.mistake(("notify", name), "give the channel a name of one word, as in [notify.phone]")
    if (kind := channel_type(table)) not in CHANNEL_TYPES:
        raise files.mistake(("notify", name, "type"), f"say what kind of channel it is. {suggest(kind, CHANNEL_TYPES)}")
    return files.check(CHANNEL_TYPES[kind], table | {"type": kind}, "notify", name)


def _rules(
    files: ConfigFiles, home: HubSettings, channels: Mapping[str, object], webhooks: WebhookSettings
) -> list[Rule]:
    if not isinstance(tables := files.tables.get("rules", []), list):
        raise files.mistake(("rules",), "start each rule with a line [[rules]], in double brackets")
    if len(tables) > MAX_RULES:
        raise files.mistake(("rules",), f"there are {len(tables)} rules, and the limit is {MAX_RULES}")
    rules: dict[str, Rule] = {}
    for number, rule in enumerate(files.check(list[Rule], tables, "rules") if tables else ()):
        if rules.setdefault(rule.name, rule) is not rule:
            raise files.mistake(("rules", number, "name"), f"another rule is named '{rule.name}'. Rename one")
        try:
            # Webhooks are in the store, so with those on, a name that is not here may still be right.
            rule.check_against(home, None if webhooks.enabled else channels)
        except Refused as refusal:
            raise files.mistake(("rules", number), str(refusal)) from None
    return list(rules.values())
