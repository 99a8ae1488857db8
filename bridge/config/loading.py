"""The whole config, checked before any of it takes effect."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from bridge.config.files import ConfigFiles, data_dir_of
from bridge.config.installed_adapters import adapter_of, platforms
from bridge.mqtt.settings import MqttSettings
from bridge.notify.settings import AlertingSettings, check_alerting
from hub.core import ControllerSetup, Setup
from hub.errors import suggest
from hub.history.tariff import EnergySettings
from hub.model import OWN
from hub.settings import AreaSettings, EntitySettings, HubSettings
from hub.variables.definition import ConfiguredVariables

T = TypeVar("T")
_TABLES = ("hub", "mqtt", "entities", "areas", "variables", "energy", "notify", "rules", "alerts", "webhooks")
CONTROLLER_NAME = r"[a-z0-9][a-z0-9_-]{0,39}"
TAKEN_NAMES = (OWN, "status")  # `<prefix>/status` is the hub's own topic.


@dataclass(frozen=True, kw_only=True)
class Config:
    """All the tables, checked."""

    path: Path
    is_empty: bool
    data_dir: Path
    setup: Setup
    mqtt: MqttSettings
    alerting: AlertingSettings


def load_config(path: Path) -> Config:
    return check_config(ConfigFiles(path))


def check_config(files: ConfigFiles) -> Config:
    known: Sequence[str] = *_TABLES, *platforms()
    for name, value in files.tables.items():
        if name not in known:
            misplaced = name in HubSettings.model_fields and not isinstance(value, dict)
            what = "put this under [hub]" if misplaced else f"unknown table. {suggest(name, known)}"
            raise files.mistake((name,), what)
    home = files.home
    controllers = _controllers(files)
    return Config(
        path=files.path,
        is_empty=not files.tables,
        data_dir=data_dir_of(files),
        setup=Setup(
            home,
            controllers,
            _entities(files, controllers),
            _optional(files, "areas", dict[str, AreaSettings]),
            _optional(files, "variables", ConfiguredVariables),
            files.check(EnergySettings, files.table("energy"), "energy"),
        ),
        mqtt=files.check(MqttSettings, files.table("mqtt"), "mqtt"),
        alerting=check_alerting(files, home),
    )


def check_controller(files: ConfigFiles, platform: str, name: str) -> ControllerSetup:
    adapter = adapter_of(platform)
    settings = files.check(adapter.settings_model, files.table(platform, name), platform, name)
    return ControllerSetup(platform, adapter, settings)


def _optional(files: ConfigFiles, table: str, shape: type[dict[str, T]]) -> dict[str, T]:
    """A table that is not there costs no validator."""
    return files.check(shape, files.table(table), table) if table in files.tables else {}


def _controllers(files: ConfigFiles) -> dict[str, ControllerSetup]:
    controllers: dict[str, ControllerSetup] = {}
    for platform in platforms():
        for name, table in files.table(platform).items():
            if not isinstance(table, dict):
                raise files.mistake((platform, name), f"give the controller a name, as in [{platform}.home]")
            if not re.fullmatch(CONTROLLER_NAME, name):
                raise files.mistake((platform, name), "a controller's name holds only a-z, 0-9, _ and -, up to 40")
            if name in controllers or name in TAKEN_NAMES:
                raise files.mistake((platform, name), f"the name '{name}' is taken. Choose another")
            controllers[name] = check_controller(files, platform, name)
    return controllers


def _entities(files: ConfigFiles, controllers: Mapping[str, ControllerSetup]) -> dict[str, EntitySettings]:
    # A slip in an id would silently leave a guard off, so all that can be checked of it is.
    for entity_id in files.table("entities"):
        controller, _, key = entity_id.partition(".")
        if not re.fullmatch(r"[a-z0-9_-]+", key):
            what = 'name an entity by its id, in quotes: [entities."villa.101-3"]'
            raise files.mistake(("entities", entity_id), what)
        if controller not in controllers and controller != OWN:
            what = f"there is no controller '{controller}'. {suggest(controller, controllers)}"
            raise files.mistake(("entities", entity_id), what)
    return _optional(files, "entities", dict[str, EntitySettings])
