import os

import pytest

from adapters.larnitech.simulator import LarnitechSimulator
from bridge.config.installed_adapters import adapter_of, platforms
from tests.cli.terminal import HOME, Terminal


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test may find or touch the real user's settings."""
    monkeypatch.setenv("HOME", str(folder := tmp_path / "home"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder / ".config"))
    monkeypatch.setenv("XDG_DATA_HOME", str(folder / ".local/share"))
    for name in ("LINTEL_CONFIG", "LINTEL_TOKEN", "CODEX_HOME", "CLAUDE_CONFIG_DIR", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture(autouse=True)
def nothing_to_discover(monkeypatch):
    """No test may try the real ports of this machine, or listen on its network."""
    for platform in platforms():
        monkeypatch.setattr(adapter_of(platform), "discovery", None)


@pytest.fixture
def lintel(tmp_path):
    return Terminal(tmp_path)


@pytest.fixture
async def sim():
    async with LarnitechSimulator(HOME, travel=0.05) as simulator:
        yield simulator


@pytest.fixture
def systemctl(tmp_path, home, monkeypatch):
    """Stands in for systemd: runs the unit's command on `enable`, and ends it on `disable`. Also for loginctl."""
    (script := tmp_path / "bin/systemctl").parent.mkdir()
    script.write_text(f"""#!/bin/sh
case $2 in
enable) eval "exec $(sed -n 's/^ExecStart=//p' {home}/.config/systemd/user/lintel.service)" >/dev/null 2>&1 &
        echo $! >{tmp_path}/pid;;
disable) kill $(cat {tmp_path}/pid);;
esac""")
    (loginctl := script.with_name("loginctl")).write_text(f"""#!/bin/sh
case $1 in
enable-linger) touch {tmp_path}/lingering;;
show-user) echo Linger=no;;
esac""")
    for each in (script, loginctl):
        each.chmod(0o755)
    monkeypatch.setenv("PATH", f"{script.parent}:{os.environ['PATH']}")
