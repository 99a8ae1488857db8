"""Keeps the mirror current: by a feed for each family, and by polling for what the feeds leave out."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from itertools import count
from typing import Any

from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed, InvalidHandshake, InvalidStatus

from adapters.indigo.json_parsing import parse
from adapters.indigo.mirror import Mirror, is_object
from adapters.indigo.object_types import Family, Raw
from adapters.indigo.web_client import KEY_REFUSED, REQUEST_TIMEOUT, Declined, WebClient
from hub.adapter import Link
from hub.errors import KeyRefused, Offline, Unanswered

MAX_REFRESHES = 50
"""With more objects than this in doubt, the whole list is asked for."""
OPTIONAL_FEED_TIMEOUT = 2.0
MAX_RETRY_WAIT = 6 * 3600


async def open_feed(web: WebClient, name: str, required: bool) -> ClientConnection | None:
    """Return None for an optional feed that cannot be had. An Indigo that lacks one may refuse it in any way."""
    try:
        return await web.feed(name)
    except InvalidHandshake as error:
        status = error.response.status_code if isinstance(error, InvalidStatus) else None
        if status == 401:
            raise KeyRefused(KEY_REFUSED) from None
        if required:
            why = f"HTTP {status}" if status else "no WebSocket"
            raise Offline(f"it refuses its {name} ({why}). Lintel needs Indigo 2022.2 or later") from None
        return None


async def keep_trying(follow: Callable[[], Awaitable[None]], wait: float) -> None:
    """Try an optional feed again, ever more rarely: a passing fault looks the same as a feed that is not there."""
    while True:
        await follow()
        await asyncio.sleep(wait)
        wait = min(2 * wait, MAX_RETRY_WAIT)


async def messages(socket: ClientConnection) -> AsyncIterator[Raw]:
    while True:
        try:
            message = await parse(await socket.recv(decode=False))
        except ConnectionClosed:
            raise Offline("it closed the connection") from None
        if not isinstance(message, dict):
            raise Offline("it sent something that is not a message of Indigo's API")
        yield message


async def read_list(web: WebClient, family: Family, wanted: Callable[[Raw], bool] | None = None) -> list[Any]:
    try:
        listed = await web.request(family.path, wanted=wanted)
    except Declined as error:
        raise Offline(f"it has no API at this address. Check `url`; Indigo must be 2022.2 or later ({error})") from None
    if not isinstance(listed, list):
        raise Offline(f"it sent something that is not a list of {family.name}s")
    return listed


async def read_undisplayed(web: WebClient, mirror: Mirror, family: Family) -> None:
    def is_polled(raw: Any) -> bool:
        known = mirror.objects.get(family.key(raw["id"]))
        return not (mirror.displayed(family, raw) or (known and known.live and mirror.published))

    listed = await read_list(web, family, lambda raw: not mirror.displayed(family, raw))
    await mirror.put_all(family, filter(is_polled, filter(is_object, listed)), live=False)


async def read_one(web: WebClient, mirror: Mirror, key: str) -> None:
    """Read an object that its feed does not report, or no longer does."""
    if (obj := mirror.objects.get(key)) is None or obj.live:
        return
    raw = None
    if obj.family.basic:
        try:
            raw = await web.request(f"{obj.family.path}/{obj.raw['id']}")
        except Declined as error:
            if error.status not in (200, 400, 404):  # That is no proof that it is gone.
                return
    if mirror.objects.get(key) is not obj:
        return  # The feed has spoken since.
    if raw and is_object(raw):
        mirror.put(obj.family, raw, live=False)
    else:
        mirror.remove(key)


class Feed:
    """One family's socket. It asks again for any object whose patch does not fit, so the mirror never drifts."""

    def __init__(self, family: Family, web: WebClient, mirror: Mirror, link: Link, spawn: Callable[..., Any]) -> None:
        self.family = family
        self._web = web
        self._mirror = mirror
        self._link = link
        self._spawn = spawn
        self._socket: ClientConnection | None = None
        self._requested: set[int | None] = set()
        """The ids that were asked for again; None is the whole list. Their patches wait for the answer."""
        self._unloaded = {"list", "folders"} if family.basic else {"list"}
        self._folders_sought: set[object] = {0, None}
        self._loaded = asyncio.Event()
        self._answers: dict[str, asyncio.Event] = {}
        self._serial = count()

    async def run(self) -> None:
        """Follow the feed until the connection is lost. Return if it is optional and gave no list."""
        self._socket = await open_feed(self._web, self.family.feed, self.family.basic)
        try:
            if self._socket:
                await self._follow(self._socket)
        except Offline:
            if self.family.basic or "list" not in self._unloaded:
                raise
        finally:
            self._socket = None
            for answer in self._answers.values():
                answer.set()
        await self._mirror.put_all(self.family, [], live=True)
        self._loaded.set()

    async def _follow(self, socket: ClientConnection) -> None:
        async with socket:
            self._requested.add(None)
            await self.ask_again()
            async for message in messages(socket):
                await self._take(message)
                if self._answers and (answer := self._answers.pop(str(message.get("id")), None)):
                    answer.set()

    async def read_again(self, object_id: int) -> None:
        """Return once Indigo has answered. On the feed, so that the answer cannot overtake a patch."""
        if not self._socket:
            raise Offline("Indigo is not connected.")
        answer = self._answers[name := f"read-{next(self._serial)}"] = asyncio.Event()
        try:
            await self._ask(name, objectId=object_id)
            with suppress(TimeoutError):
                await asyncio.wait_for(answer.wait(), REQUEST_TIMEOUT)
        finally:
            unanswered = self._answers.pop(name, None)
        if unanswered:
            raise Unanswered("it did not answer")

    async def loading(self) -> None:
        """Wait for the first list. Go on without that of a feed which not every Indigo serves; it may still come."""
        try:
            await asyncio.wait_for(self._loaded.wait(), REQUEST_TIMEOUT if self.family.basic else OPTIONAL_FEED_TIMEOUT)
        except TimeoutError:
            if self.family.basic:
                raise
            if None in self._requested or not self._socket:  # Otherwise it has come, and is being read.
                await self._mirror.put_all(self.family, [], live=True)

    async def ask_again(self) -> None:
        """Ask for the folders, of which a feed reports no change, and for whatever is still unanswered."""
        if self.family.basic:
            await self._ask("folders", objectType=f"{self.family.object_type}.Folder")
        if self._requested:
            self._requested = {None}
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
                await self._mirror.put_folders(self.family, listed)
            self._have("folders")
        elif verb == "patch":
            await self._take_patch(message.get("objectId"), message.get("patch"))
        elif isinstance(listed, list):
            await self._take_list(listed)
        elif is_object(raw := message.get("objectDict")) and raw:
            self._requested.discard(raw["id"])
            self._mirror.put(self.family, raw, live=True)
            await self._seek_folder(raw)
        elif verb == "delete":
            await self._take_delete(message.get("objectId"))
        elif "error" in message and message.get("id") == "list":
            if self.family.basic:
                raise Offline(f"it does not list its {self.family.name}s. {Declined(200, message)}")
            await self._take_list([])

    async def _take_list(self, listed: list[Any]) -> None:
        self._requested.clear()
        await self._mirror.put_all(self.family, listed, live=True)
        self._have("list")

    async def _take_patch(self, object_id: Any, patch: Any) -> None:
        if type(object_id) is not int:
            object_id = None
        if None in self._requested or object_id in self._requested:
            return
        obj = self._mirror.objects.get(self.family.key(object_id))
        if obj and self._mirror.patch(obj, patch):
            if obj.raw.get("folderId") not in self._folders_sought:
                await self._seek_folder(obj.raw)
        else:
            await self._reread(object_id)

    async def _take_delete(self, object_id: Any) -> None:
        if type(object_id) is not int:
            await self._reread(None)
        elif obj := self._mirror.objects.get(self.family.key(object_id)):
            # Turning Remote Display off looks the same, and a lock that is merely hidden still needs its guard.
            obj.live = False
            self._spawn(read_one(self._web, self._mirror, obj.key))

    async def _reread(self, object_id: int | None) -> None:
        self._link.count("indigo_refreshes_total")
        if object_id is None or len(self._requested) >= MAX_REFRESHES:
            self._requested = {None}
            await self._ask("list")
        else:
            self._requested.add(object_id)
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
