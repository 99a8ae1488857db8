"""Sends a write's frames, once each, and has the result judged."""

import asyncio
from collections.abc import Iterable
from typing import Any

from hub.access import Caller
from hub.adapter import Adapter
from hub.commands.observation import Observation
from hub.errors import ControllerError, Unanswered
from hub.model import Outcome, Result
from hub.writes import Step, Verdict, Write


async def send_steps(adapter: Adapter[Any], steps: Iterable[Step], caller: Caller) -> Verdict | None:
    verdict = None
    for step in steps:
        if step.pause:
            await asyncio.sleep(step.pause)
        # The road has checked this, but a fade may have been on its way for hours.
        if adapter.settings.writes == "off":
            raise ControllerError(f"Writes to {adapter.link.name} have been turned off.")
        verdict = await adapter.send(step.frame, caller)
    return verdict


async def send_and_judge(adapter: Adapter[Any], write: Write, caller: Caller, observation: Observation) -> Result:
    sent = 0
    with observation.watching():
        try:
            for step in write.steps:
                if verdict := await send_steps(adapter, [step], caller):
                    return observation.result(verdict.outcome, verdict.reason)
                sent += 1
        except Unanswered as error:
            result = await observation.verdict(write)
            if result.outcome in (Outcome.CONFIRMED, Outcome.IN_PROGRESS):
                return result
            reason = f"It may or may not have arrived, and was not resent: {error}"
            return observation.result(Outcome.UNCONFIRMED, reason)
        except ControllerError as error:
            partly = f"Only {sent} of its {len(write.steps)} steps went through: " if sent else ""
            return observation.result(Outcome.FAILED, f"{partly}{error}")
        return await observation.verdict(write)
