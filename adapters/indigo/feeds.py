"""Keeps the mirror current: by a feed for each family, and by polling for what the feeds leave out."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any

from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed, InvalidStatus

from adapters.indigo.families import Family, Raw
from adapters.indigo.mirror import Mirror, is_object
from adapters.indigo.web import KEY_REFUSED, PATIENCE, Declined, Web
from hub.adapter import Link
from hub.errors import KeyRefused, Offline

MAX_REFRESHES = 50
"""With more objects than this in doubt, the whole list is asked for."""
OPTIONAL_PATIENCE = 2.0


async def open_feed(web: Web, name: str, required: bool) -> ClientConnection | None:
    """Return None for a feed that this version of Indigo lacks."""
    try:
        return await web.feed(name)
    except InvalidStatus as error:
        status = error.response.status_code
        if status == 401:
            raise KeyRefused(KEY_REFUSED) from None
        if required or status >= 500:
            raise Offline(f"it refuses its {name} (HTTP {status}). Lintel needs Indigo 2022.2 or later") from None
        return None


async def messages(socket: ClientConnection) -> AsyncIterator[Raw]:
    while True:
        try:
            message = json.loads(await socket.recv())
        except ConnectionClosed:
            raise Offline("it closed the connection") from None
        except (ValueError, RecursionError):
            message = None
        if not isinstance(message, dict):
            raise Offline("it sent something that is not a message of Indigo's API")
        yield message


async def read_undisplayed(web: Web, mirror: Mirror, family: Family) -> None:
    try:
        listed = await web.request(family.path)
    except Declined as error:
        raise Offline(f"it has no API at this address. Check `url`; Indigo must be 2022.2 or later ({error})") from None
    if not isinstance(listed, list):
        raise Offline(f"it sent something that is not a list of {family.name}s")
    pushed = {thing.raw["id"] for thing in mirror.of(family) if thing.live and mirror.published}
    unpushed = (raw for raw in listed if is_object(raw) and raw["id"] not in pushed)
    mirror.put_all(family, [raw for raw in unpushed if not mirror.displayed(family, raw)], live=False)


async def read_one(web: Web, mirror: Mirror, key: str) -> None:
    """Read an object that its feed does not report, or no longer does."""
    if (thing := mirror.things.get(key)) is None or thing.live:
        return
    raw = None
    if thing.family.basic:
        try:
            raw = await web.request(f"{thing.family.path}/{thing.raw['id']}")
        except Declined as error:
            if error.status not in (200, 400, 404):  # That is no proof that it is gone.
                return
    if mirror.things.get(key) is not thing:
        return  # The feed has spoken since.
    if raw and is_object(raw):
        mirror.put(thing.family, raw, live=False)
    else:
        mirror.remove(key)


class Feed:
    def __init__(self, family: Family, web: Web, mirror: Mirror, link: Link, spawn: Callable[..., Any]) -> None:
        self.family = family
        self._web = web
        self._mirror = mirror
        self._link = link
        self._spawn = spawn
        self._socket: ClientConnection | None = None
        self._in_doubt: set[int | None] = set()
        """The ids that were asked for again; None is the whole list. Their patches wait for the answer."""
        self._unloaded = {"list", "folders"} if family.basic else {"list"}
        self._folders_sought: set[object] = {0, None}
        self._loaded = asyncio.Event()

    async def run(self) -> None:
        self._socket = await open_feed(self._web, self.family.feed, self.family.basic)
        if self._socket is None:
            self._take_list([])
            return
        async with self._socket:
            self._in_doubt.add(None)
            await self.ask_again()
            async for message in messages(self._socket):
                await self._take(message)

    async def loading(self) -> None:
        """Wait for the first list. Go on without that of a feed which not every Indigo serves; it may still come."""
        try:
            await asyncio.wait_for(self._loaded.wait(), PATIENCE if self.family.basic else OPTIONAL_PATIENCE)
        except TimeoutError:
            if self.family.basic:
                raise
            self._mirror.put_all(self.family, [], live=True)

    async def ask_again(self) -> None:
        """Ask for the folders, of which a feed reports no change, and for whatever is still unanswered."""
        if self.family.basic:
            await self._ask("folders", objectType=f"{self.family.object_type}.Folder")
        if self._in_doubt:
            self._in_doubt = {None}
            await self._ask("list")

    async def _ask(self, what: str, **more: Any) -> None:
        request = {"id": what, "message": "refresh", "objectType": self.family.object_type} | more
        if self._socket:
            with suppress(ConnectionClosed):  # The reader reports it.
                await self._socket.send(json.dumps(request))

    async def _take(self, message: Raw) -> None:
        verb, listed = message.get("message"), message.get("list")
        if str(message.get("objectType")).endswith(".Folder") or message.get("id") == "folders":
            if isinstance(listed, list):
                self._mirror.put_folders(self.family, listed)
            self._have("folders")
        elif verb == "patch":
            await self._take_patch(message.get("objectId"), message.get("patch"))
        elif isinstance(listed, list):
            self._take_list(listed)
        elif is_object(raw := message.get("objectDict")) and raw:
            self._in_doubt.discard(raw["id"])
            self._mirror.put(self.family, raw, live=True)
            await self._seek_folder(raw)
        elif verb == "delete":
            await self._take_delete(message.get("objectId"))
        elif "error" in message and message.get("id") == "list":
            if self.family.basic:
                raise Offline(f"it does not list its {self.family.name}s. {Declined(200, message)}")
            self._take_list([])

    def _take_list(self, listed: list[Any]) -> None:
        self._in_doubt.clear()
        self._mirror.put_all(self.family, listed, live=True)
        self._have("list")

    async def _take_patch(self, object_id: Any, patch: Any) -> None:
        if type(object_id) is not int:
            object_id = None
        if None in self._in_doubt or object_id in self._in_doubt:
            return
        thing = self._mirror.things.get(self.family.key(object_id))
        if thing and self._mirror.patch(thing, patch):
            if thing.raw.get("folderId") not in self._folders_sought:
                await self._seek_folder(thing.raw)
        else:
            await self._doubt(object_id)

    async def _take_delete(self, object_id: Any) -> None:
        if type(object_id) is not int:
            await self._doubt(None)
        elif thing := self._mirror.things.get(self.family.key(object_id)):
            # Turning Remote Display off looks the same, and a lock that is merely hidden still needs its guard.
            thing.live = False
            self._spawn(read_one(self._web, self._mirror, thing.key))

    async def _doubt(self, object_id: int | None) -> None:
        self._link.count("indigo_refreshes_total")
        if object_id is None or len(self._in_doubt) >= MAX_REFRESHES:
            self._in_doubt = {None}
            await self._ask("list")
        else:
            self._in_doubt.add(object_id)
            await self._ask("object", objectId=object_id)

    async def _seek_folder(self, raw: Raw) -> None:
        folder_id = raw.get("folderId")
        if isinstance(folder_id, int) and folder_id not in self._folders_sought:
            self._folders_sought.add(folder_id)
            if folder_id not in self._mirror.folders[self.family]:
                await self.ask_again()

    def _have(self, what: str) -> None:
        self._unloaded.discard(what)
        if not self._unloaded:
            self._loaded.set()
