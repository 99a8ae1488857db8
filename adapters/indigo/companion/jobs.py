"""Calls run on threads of their own, because Indigo's whole web server waits while a plugin answers."""

import ctypes
import threading
import uuid
from collections.abc import Callable
from typing import Any

MAX_RUNNING, MAX_KEPT, MAX_OUTPUT_LENGTH = 8, 50, 20_000


class Refusal(Exception):
    """A refusal, in words for the user."""


class Cancelled(BaseException):
    """Raised in a job to end it. A script's `except Exception` does not catch it."""


def explain(error: BaseException) -> str:
    return str(error) if isinstance(error, Refusal) else f"{type(error).__name__}: {error}"


class Job(threading.Thread):
    """One call, on a thread of its own so that Indigo's web server need not wait."""

    def __init__(self, name: str, work: Callable[[], Any]) -> None:
        super().__init__(name=name, daemon=True)
        self.id = uuid.uuid4().hex[:12]
        self.output = ""
        self._work = work
        self._ending: dict[str, Any] = {"status": "cancelled"}
        self._cancelling = False

    def run(self) -> None:
        try:
            self._ending = {"status": "done", "result": self._work()}
        except Cancelled:
            pass
        except BaseException as error:  # A script may raise anything, and it all belongs in the report.
            self._ending = {"status": "failed", "problem": explain(error)}

    def write(self, text: str) -> None:
        self.output = (self.output + text)[-MAX_OUTPUT_LENGTH:]

    def flush(self) -> None:
        pass

    def cancel(self) -> None:
        """Raise in the thread. That takes effect once it is back in Python, so a `sleep` runs out first."""
        if self.is_alive() and self.ident:
            self._cancelling = True
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(self.ident), ctypes.py_object(Cancelled))

    def report(self) -> dict[str, Any]:
        state = {"status": "cancelling" if self._cancelling else "running"} if self.is_alive() else self._ending
        return {"job": self.id} | state | ({"output": self.output} if self.output else {})


class Jobs(dict[str, Job]):
    """The running and recent jobs, by id."""

    def start(self, name: str, work: Callable[[], Any]) -> Job:
        finished = [job for job in self.values() if not job.is_alive()]
        if len(self) - len(finished) >= MAX_RUNNING:
            raise Refusal(f"{MAX_RUNNING} jobs are running, which is the limit. Wait, or cancel one.")
        for old in finished[:-MAX_KEPT]:
            del self[old.id]
        job = Job(name, work)
        self[job.id] = job
        job.start()
        return job

    def find(self, job_id: str) -> Job:
        if job_id not in self:
            raise Refusal(f"There is no such job. The last {MAX_KEPT} are kept, until the plugin restarts.")
        return self[job_id]
