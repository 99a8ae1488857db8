"""Media players."""

from adapters.homeassistant.domain_profile import (
    Call,
    Channel,
    Command,
    HassState,
    Profile,
    among,
    chosen,
    flag,
    number,
    only_off,
    present,
    switched,
    text,
)
from adapters.homeassistant.units import Temperatures
from hub import fields
from hub.model import Action, Kind, Value

_PAUSE, _VOLUME, _MUTE, _PREVIOUS, _NEXT, _ON, _OFF = 1, 4, 8, 16, 32, 128, 256
_SOURCE, _STOP, _PLAY = 2048, 4096, 16384
_IS_ON = among(("on", "idle", "playing", "paused", "buffering"), ("off", "standby"))
_IS_PLAYING = among(("playing", "buffering"), ("on", "idle", "paused", "off", "standby"))
_COMMANDS = {
    "stop": (_STOP, Command(fields.STOP, "media_stop", expect={"playing": False})),
    "next": (_NEXT, Command(Action("Go to the next track."), "media_next_track")),
    "previous": (_PREVIOUS, Command(Action("Go to the previous track."), "media_previous_track")),
}


def _read_volume(now: HassState) -> Value:
    level = number(now.get("volume_level"))
    return None if level is None else round(level * 100)


def player(now: HassState, _: Temperatures) -> Profile:
    halt = "media_pause" if now.supports(_PAUSE) else "media_stop"
    volume = Channel(fields.LEVEL, _read_volume, lambda percent: Call("volume_set", {"volume_level": percent / 100}))
    channels = present(
        on=flag(_IS_ON, ("turn_on", "turn_off")) if now.supports(_ON | _OFF) else None,
        source=chosen(now.get("source_list"), "source", "select_source") if now.supports(_SOURCE) else None,
        volume=volume if now.supports(_VOLUME) else None,
        muted=switched("is_volume_muted", "volume_mute") if now.supports(_MUTE) else None,
        playing=flag(_IS_PLAYING, ("media_play", halt) if now.supports(_PLAY | _PAUSE | _STOP) else None),
        title=Channel(fields.TEXT, lambda now: text(now.get("media_title"))),
        artist=Channel(fields.TEXT, lambda now: text(now.get("media_artist"))),
    )
    commands = {name: command for name, (feature, command) in _COMMANDS.items() if now.supports(feature)}
    return Profile(Kind.MEDIA, channels, commands, timeout=10, adjust=only_off)
