"""The variables' definitions, from the config and from tools, and what is stored of each."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from hub.arguments import validated
from hub.errors import Refused
from hub.model import Value
from hub.store import Store
from hub.variables.definition import VariableSettings, key_of


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What is stored of one variable."""

    definition: dict[str, Any] | None = None
    """None if only the config has it."""
    by: str = ""
    value: Value = None
    ids: dict[str, str] = {}
    """The entity that each name in its formula and targets meant when it was first found."""


class VariableRepository:
    """The definitions by key. The config's win over saved ones, and one that is unchanged stays the same object."""

    def __init__(self, store: Store) -> None:
        self._records = store.documents("variables", Record)
        self._saved: dict[str, VariableSettings] = {}
        for key, record in list(self._records.items()):
            try:
                if record.definition:
                    self._saved[key] = validated(VariableSettings, record.definition)
            except Refused as refusal:
                self._records.set_aside(key, str(refusal))
        self.configured: Mapping[str, VariableSettings] = {}
        self.definitions: Mapping[str, VariableSettings] = dict(self._saved)
        """By key. It is replaced, never edited."""

    def configure(self, variables: Mapping[str, VariableSettings]) -> None:
        named = {key_of(name): each.model_copy(update={"name": each.name or name}) for name, each in variables.items()}
        self.configured = {key: old if (old := self.configured.get(key)) == new else new for key, new in named.items()}
        self.definitions = {**self._saved, **self.configured}

    def record(self, key: str) -> Record:
        return self._records.get(key) or Record()

    def note(self, key: str, **changes: Any) -> None:
        """Change parts of a record, without waiting for the store."""
        self._records[key] = replace(self.record(key), **changes)

    async def put(self, key: str, definition: VariableSettings, record: Record) -> None:
        dumped = definition.model_dump(mode="json", exclude_defaults=True)
        await self._records.put(key, replace(record, definition=dumped))
        self._saved[key] = definition
        self.definitions = {**self._saved, **self.configured}

    async def delete(self, key: str) -> None:
        await self._records.delete(key)
        del self._saved[key]
        self.definitions = {**self._saved, **self.configured}
