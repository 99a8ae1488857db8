"""The command as a user runs it: here, which is quick, or as a process at a real terminal."""

import asyncio
import json
import os
import pty
import re
import termios
from contextlib import suppress

from typer.testing import CliRunner

from adapters.larnitech.simulator.sample_homes import record
from bridge.cli.command_table import app
from tests.support.house import LINTEL
from tests.support.programs import eventually

ODD_NAME = "[bold red]Lamp[/] \x1b[2J\x1b]0;x\x07 :smile:\nnext"
HOME = [
    record("101:1", "lamp", "Ceiling Light", "Kitchen", {"state": "off"}),
    record("101:2", "dimmer-lamp", "Spots", "Kitchen", {"state": "off", "level": 50}),
    record("101:3", "lamp", "Desk Lamp", "Office", {"state": "off"}),
    record("101:4", "lamp", "Reading Lamp", "Office", {"state": "off"}),
    record("101:5", "gate", "Front Gate", "Garden", {"state": "closed"}),
    record("101:6", "lamp", ODD_NAME, "Attic", {"state": "off"}),
    record("101:7", "leak-sensor", "Sink", "Kitchen", {"state": "ok"}),
    record("101:8", "light-scheme", "Evening", "Office", {"state": "off"}),
    record("101:9", "lamp/socket", "Freezer", "Cellar", {"state": "off"}),
]


class Terminal:
    """Runs commands on the config in a folder."""

    def __init__(self, folder):
        self.folder, self.config = folder, folder / "config.toml"

    async def __call__(self, *words, typed=None, status=0):
        words = [*map(str, words), *(() if "--help" in words else ("--config", str(self.config)))]
        result = await asyncio.to_thread(CliRunner().invoke, app, words, input=typed, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    async def answering(self, command, answers):
        """Type the answers in order, check that each went to the question that it names, and return what was shown."""
        shown = rest = (await self(command, typed="".join(f"{answer}\n" for _, answer in answers))).stdout
        for question, answer in answers:
            found = re.search(rf"{re.escape(question)}.*: (?:{re.escape(answer)})?\n", rest)
            assert found, f"no {question!r} in {shown}"
            rest = rest[found.end() :]
        return shown

    async def json(self, *words, **more):
        return json.loads((await self(*words, "--json", **more)).stdout)

    async def spawn(self, *words, **streams):
        return await asyncio.create_subprocess_exec(*LINTEL, *words, "--config", self.config, **streams)

    async def dialogue(self, words, answers):
        """Type each answer once its prompt shows. Return the exit status and all that was on the screen."""
        screen, (ours, theirs) = bytearray(), pty.openpty()
        process = await self.spawn(*words, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True)
        os.set_blocking(ours, False)

        def shown():
            with suppress(BlockingIOError):
                screen.extend(os.read(ours, 65536))
            return screen.decode(errors="replace")

        try:
            for prompt, answer in answers.items():
                await eventually(lambda prompt=prompt: prompt in shown() or process.returncode is not None, within=60)
                assert prompt in shown(), shown()
                if "(not shown)" in shown().splitlines()[-1]:
                    # Turning the echo off, just after the prompt, discards what was typed before.
                    await eventually(lambda: not termios.tcgetattr(theirs)[3] & termios.ECHO)
                os.write(ours, f"{answer}\n".encode())
            await eventually(lambda: shown() and process.returncode is not None, within=60)
            return process.returncode, shown()
        finally:
            if process.returncode is None:
                process.kill()
            os.close(ours)
            os.close(theirs)
