import asyncio
import re
import tomllib
from pathlib import Path

from tests.support.house import running_house
from tests.support.programs import eventually, free_port, need
from tests.support.villa import tables


async def test_the_manuals_password_shuts_other_programs_out_of_the_embedded_broker(villa, tmp_path):
    page = (Path(__file__).parents[2] / "docs/security.md").read_text(encoding="utf-8")
    mqtt, port = tomllib.loads(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])["mqtt"], free_port()
    (tmp_path / "secrets").mkdir()
    (tmp_path / "secrets/mqtt.password").write_text("a-long-password\n")

    async def reads(*login):
        options = f"-h 127.0.0.1 -p {port} -t lintel/status -C 1 -W 3".split()
        process = await asyncio.create_subprocess_exec(need("mosquitto_sub", "mosquitto-clients"), *options, *login)
        return await process.wait() == 0

    async def admitted():
        return await reads("-u", "lintel", "-P", "a-long-password")

    async with running_house(tmp_path, tables(villa, mqtt=mqtt | {"listen": f"127.0.0.1:{port}"})):
        await eventually(admitted)
        assert not await reads()
