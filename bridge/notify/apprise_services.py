"""Everything that touches apprise. It is slow to import and it blocks, so this is loaded and run on a thread."""

import logging
import smtplib
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import requests
from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, NotifyType
from apprise.plugins.email import NotifyEmail
from apprise.plugins.pushover import NotifyPushover

from bridge.notify.channel_protocol import Undelivered
from hub.notifications import Notice, Occasion

TIMEOUT = 15.0
PUSHOVER_RETRY, PUSHOVER_QUOTA_RETRY = 5.0, 3600.0
_PUSHOVER_CONNECTIONS = threading.Semaphore(2)  # The most that it allows at once.
_ASSET = AppriseAsset(
    app_id="Lintel", app_desc="Lintel", app_url="", image_url_mask="", image_url_logo="", async_mode=False
)
_COMMON: dict[str, Any] = {"asset": _ASSET, "cto": TIMEOUT, "rto": TIMEOUT}
_TYPES = {Occasion.ALL_CLEAR: NotifyType.SUCCESS, Occasion.MESSAGE: NotifyType.INFO}


@dataclass
class _Failure:
    error: BaseException | None = None
    warnings: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return " ".join(dict.fromkeys(filter(None, (*self.warnings, str(self.error or ""))))) or "It was not accepted."


_failure: ContextVar[_Failure] = ContextVar("failure")


def _note_failure(record: logging.LogRecord) -> bool:
    """apprise answers only yes or no, but logs while it handles an error, so the error itself can be taken here."""
    if failure := _failure.get(None):
        failure.error = failure.error or sys.exception()
        failure.warnings += [record.getMessage()] if record.levelno >= logging.WARNING else []
    return False  # Its records hold keys.


logging.getLogger("apprise").setLevel(logging.DEBUG)
logging.getLogger("apprise").addFilter(_note_failure)


class _Pushover(NotifyPushover):
    """apprise's own `send` has no `tags`, by which an emergency is cancelled, and drops the status of a refusal."""

    def __init__(self, user_key: str, token: str, url: str, fields: Mapping[str, object]) -> None:
        super().__init__(user_key, token, **_COMMON)  # type: ignore[no-untyped-call]
        self.notify_url, self.form = url, {"user": user_key, "token": token, **fields}
        self.response: requests.Response | None = None

    def send(self, body: str, title: str = "", *_: Any, **__: Any) -> bool:
        form = {"message": body, "title": title} | self.form  # A field that is None is left out.
        self.response = requests.post(self.notify_url, form, timeout=TIMEOUT, allow_redirects=False)
        return self.response.status_code == 200


def service_at(url: str) -> NotifyBase | None:
    return Apprise.instantiate(url, asset=_ASSET)


def send_to_url(url: str, notice: Notice) -> None:
    if failure := _deliver(service_at(url), notice):
        raise Undelivered(str(failure))


def send_mail(notice: Notice, username: str | None, password: str | None, **server: Any) -> None:
    """`server` has the arguments of apprise's `NotifyEmail`."""
    service = NotifyEmail(format=NotifyFormat.TEXT, **server, **_COMMON)  # type: ignore[no-untyped-call]
    # Set afterwards, because the constructor would decode a `%` in them as if they came from a URL.
    service.user, service.password = username, password
    if failure := _deliver(service, notice):
        # 550 to 554 turn down this mail or its recipient. A wrong login (535) is cured by a new config.
        final = any(550 <= code <= 554 for code in _smtp_codes(failure.error))
        raise Undelivered(f"{server['smtp_host']}:{server['port']}: {failure}", final=final)


def post_to_pushover(user_key: str, token: str, url: str, notice: Notice, fields: Mapping[str, object]) -> None:
    service = _Pushover(user_key, token, url, fields)
    with _PUSHOVER_CONNECTIONS:
        if not (failure := _deliver(service, notice)):
            return
    if service.response is None:
        raise Undelivered(f"Pushover: {failure}", wait=PUSHOVER_RETRY)
    status, said = service.response.status_code, ""
    with suppress(ValueError, LookupError, TypeError):
        said = ", ".join(service.response.json()["errors"])
    # Pushover asks that a request which got a 4xx is not repeated. A 429 only says that the quota is used up.
    wait = PUSHOVER_QUOTA_RETRY if status == 429 else PUSHOVER_RETRY
    raise Undelivered(f"Pushover answered {status}. {said}", final=400 <= status < 500 and status != 429, wait=wait)


def _smtp_codes(error: BaseException | None) -> list[int]:
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        return [code for code, _ in error.recipients.values()]
    return [error.smtp_code] if isinstance(error, smtplib.SMTPResponseException) else []


def _deliver(service: NotifyBase | None, notice: Notice) -> _Failure | None:
    _failure.set(failure := _Failure())
    kind = _TYPES.get(notice.occasion, NotifyType.WARNING)
    with Apprise(service, asset=_ASSET).notify(notice.body, notice.title, kind, NotifyFormat.TEXT) as result:
        return None if result else failure
