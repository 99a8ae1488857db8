"""Everything that touches apprise. It is slow to import and it blocks, so this is loaded and run on a thread."""

import logging
import re
import threading
from collections.abc import Mapping
from typing import Any

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, NotifyType
from apprise.plugins.email import NotifyEmail
from apprise.plugins.pushover import NotifyPushover

from bridge.notify.channel import Undelivered
from bridge.notify.settings import EmailSettings, PushoverSettings
from hub.notices import Notice, Occasion

PATIENCE = 15.0
PUSHOVER_RETRY, PUSHOVER_QUOTA_RETRY = 5.0, 3600.0
_PUSHOVER_CONNECTIONS = threading.Semaphore(2)  # The most that it allows at once.
_ASSET = AppriseAsset(app_id="Lintel", app_desc="Lintel", app_url="", image_url_mask="", image_url_logo="")
_COMMON: dict[str, Any] = {"asset": _ASSET, "cto": PATIENCE, "rto": PATIENCE}
_TYPES = {Occasion.ALL_CLEAR: NotifyType.SUCCESS, Occasion.MESSAGE: NotifyType.INFO}
_CAUSES = ("Socket Exception: ", "Response Details:")

# apprise gives the cause of a failure only in debug records, among others that hold keys. `deliver` picks the cause
# out, and none of them goes on to the log.
logging.getLogger("apprise").setLevel(logging.DEBUG)
logging.getLogger("apprise").propagate = False


class _Pushover(NotifyPushover):
    """apprise has no `tags`, by which an emergency is cancelled, and overrides the sound chosen on the phone."""

    def __init__(self, settings: PushoverSettings, path: str, fields: Mapping[str, object]) -> None:
        keys = settings.user_key.get_secret_value(), settings.token.get_secret_value()
        super().__init__(*keys, redirect=False, **_COMMON)  # type: ignore[no-untyped-call]
        self.notify_url = f"{settings.api_url.rstrip('/')}/1/{path}.json"
        self._fields = fields

    def _send(self, payload: dict[str, object], attach: object = None) -> Any:
        # A field that is None is left out of the request.
        return super()._send(payload | dict(self._fields), attach)  # type: ignore[no-untyped-call]


def service_at(url: str) -> NotifyBase | None:
    return Apprise.instantiate(url, asset=_ASSET)


def send_to_url(url: str, notice: Notice) -> None:
    if cause := _deliver(service_at(url), notice):
        raise Undelivered(cause)


def send_mail(settings: EmailSettings, to: str, notice: Notice) -> None:
    security, port = settings.connection
    service = NotifyEmail(  # type: ignore[no-untyped-call]
        smtp_host=settings.host,
        port=port,
        secure_mode="insecure" if security == "none" else security,
        verify=settings.verify,
        from_addr=settings.sender,
        targets=[to],
        format=NotifyFormat.TEXT,
        **_COMMON,
    )
    # Set afterwards, because the constructor would decode a `%` in them as if they came from a URL.
    service.user, service.password = settings.username, settings.password and settings.password.get_secret_value()
    if cause := _deliver(service, notice):
        # 550 to 554 turn down this mail or its recipient. A wrong login (535) is cured by a new config.
        raise Undelivered(f"{settings.host}:{port}: {cause}", final=bool(re.search(r"\(55[0-4], b", cause)))


def post_to_pushover(settings: PushoverSettings, path: str, notice: Notice, fields: Mapping[str, object]) -> None:
    with _PUSHOVER_CONNECTIONS:
        cause = _deliver(_Pushover(settings, path, fields), notice)
    if cause:
        status = int(found[1]) if (found := re.search(r"error=(\d{3})", cause)) else 0
        said = re.search(r'"errors":\s*\[(.*?)\]', cause)
        reason = f"Pushover answered {status}. {said[1] if said else ''}" if status else f"Pushover: {cause}"
        # Pushover asks that a request which got a 4xx is not repeated. A 429 only says that the quota is used up.
        wait = PUSHOVER_QUOTA_RETRY if status == 429 else PUSHOVER_RETRY
        raise Undelivered(reason, final=400 <= status < 500 and status != 429, wait=wait)


def _deliver(service: NotifyBase | None, notice: Notice) -> str | None:
    """Return None, or why it failed."""
    kind = _TYPES.get(notice.occasion, NotifyType.WARNING)
    with Apprise(service, asset=_ASSET).notify(
        notice.body, notice.title, kind, NotifyFormat.TEXT, log_level=logging.DEBUG
    ) as result:
        if result:
            return None
        said = [
            each.message
            for each in result.logs()
            if each.level in ("WARNING", "ERROR") or each.message.startswith(_CAUSES)
        ]
    return " ".join(dict.fromkeys(line.removeprefix(_CAUSES[0]) for line in said)) or "It was not accepted."
