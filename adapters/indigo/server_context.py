"""One Indigo server as the hub holds it. The adapter keeps it current, and operations work on it."""

from collections.abc import Awaitable
from typing import Any

from adapters.indigo.automation_contents import Automations
from adapters.indigo.companion_client import CompanionClient
from adapters.indigo.devices.profile import Locale
from adapters.indigo.mirror import IndigoObject, Mirror
from adapters.indigo.object_types import Family, Raw
from adapters.indigo.reply_redaction import Redactor
from adapters.indigo.settings import IndigoSettings
from adapters.indigo.web_client import WebClient
from hub.adapter import Adapter, Link
from hub.errors import Offline, Refused, Rejected


class ServerState(Adapter[IndigoSettings]):
    """The parts of a connection, and the look-ups that operations share."""

    def __init__(self, settings: IndigoSettings, link: Link) -> None:
        super().__init__(settings, link)
        self.zone = settings.timezone or link.home.timezone
        locale = Locale(link.home.temperature_unit, settings.temperature_unit, settings.temperature_units, self.zone)
        self.web = WebClient(settings)
        self.mirror = Mirror(link, locale, settings.show_undisplayed)
        self.companion = CompanionClient(self.web, settings.companion_secret)
        self.automations = Automations(link, self.mirror, self.companion)

    def find(self, key: str, *families: Family) -> IndigoObject:
        """Return an object, which has to be of one of the families if any are given."""
        if (obj := self.mirror.objects.get(key)) is None:
            raise Offline(f"{self.link.name} has not reported {self.link.entity_id(key)} since the hub started.")
        if families and obj.family not in families:
            wanted = " or ".join(family.name for family in families)
            raise Refused(f"That is for a {wanted}, and {self.link.entity_id(key)} is a {obj.family.name}.")
        return obj

    def visible(self, *families: Family) -> list[IndigoObject]:
        if not self.mirror.published:
            raise Offline(f"{self.link.name} is offline: {self.link.offline_reason}.")
        hidden = {entity.device.key for entity in self.link.entities() if entity.hidden}
        return [obj for obj in self.mirror.of(*families) if obj.key not in hidden]

    def redactor(self) -> Redactor:
        return Redactor(self.link)

    async def ask(self, call: str, /, **arguments: Any) -> Raw:
        """Call the companion, and return its answer fit for a reply. A `target` goes as its kind and id."""
        if target := arguments.pop("target", None):
            arguments |= self.find(target).reference
        return await self.redacted(self.companion.call(call, arguments))

    async def redacted(self, answer: Awaitable[Raw]) -> Raw:
        """Make an answer from the Mac fit for a reply, and a refusal too."""
        try:
            reply = await answer
        except Rejected as error:
            raise Rejected(self.redactor().text(str(error))) from None
        return self.redactor().reply(reply)
