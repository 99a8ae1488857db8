"""A config as people really save it works, or is refused with the file, the key and the fix."""

import pytest

from bridge.config.loading import load_config
from hub.errors import SetupError

VILLA = '[larnitech.villa]\nurl = "ws://villa.test:2041/api"\nkey = "right-key"\n'


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + VILLA,
        VILLA.replace("\n", "\r\n"),
        VILLA.replace("/api", "/api/"),
        VILLA.replace("ws://", ""),
        VILLA.replace('"ws', '" ws'),
        VILLA.replace("right-key", "right-key\\n"),
        VILLA.replace("right-key", "file:key.txt"),
        VILLA.replace("right-key", "env:VILLA_KEY"),
    ],
)
def test_each_way_of_saving_means_the_same(tmp_path, monkeypatch, saved):
    monkeypatch.setenv("VILLA_KEY", "right-key\n")
    (tmp_path / "key.txt").write_bytes("\ufeffright-key\r\n".encode())
    (tmp_path / "config.toml").write_bytes(saved.encode())
    villa = load_config(tmp_path / "config.toml").setup.controllers["villa"].settings
    assert (villa.address, villa.key.get_secret_value()) == ("ws://villa.test:2041/api", "right-key")


@pytest.mark.parametrize(
    ("saved", "told"),
    [
        (VILLA + 'write = "on"', ["larnitech.villa.write", "Did you mean 'writes'?"]),
        (VILLA + "writes = true", ["larnitech.villa.writes", "'off', 'confirm' or 'on'"]),
        (VILLA + "writes = on", ["line 4", "straight quotes"]),
        (VILLA.replace('"right-key"', "“right-key”"), ["line 3", "straight quotes"]),
        (VILLA.replace("key = ", "key =\xa0"), ["line 3", "no-break space"]),
        ("# Mine\r" + VILLA.replace("\n", "\r"), ["line endings"]),
        (f"```toml\n{VILLA}```", ["line 1", "Remove the lines"]),
        (VILLA + VILLA, ["line 4", "twice"]),
        (VILLA.replace("right-key", "right-key\\q"), ["line 3", "single quotes"]),
        (VILLA.replace("larnitech", "larnitek"), ["larnitek", "Did you mean 'larnitech'?"]),
        (VILLA.replace(".villa]", "]"), ["give the controller a name"]),
        (VILLA.replace(".villa]", ".Villa]"), ["only a-z"]),
        (VILLA.replace('key = "right-key"', ""), ["larnitech.villa.key", "required"]),
        (VILLA.replace("right-key", "env:NO_SUCH_VARIABLE"), ["larnitech.villa.key", "NO_SUCH_VARIABLE is not set"]),
        (VILLA.replace("right-key", "file:gone"), ["larnitech.villa.key", "cannot read"]),
        (VILLA + "[entities.villa.101-3]\nguarded = true", ["in quotes"]),
        (VILLA + '[entities."vila.101-3"]\nguarded = true', ["Did you mean 'villa'?"]),
        ('listen = "127.0.0.1:1"', ["put this under [hub]"]),
        ('[hub]\nlisten = "8750"', ["hub.listen", "HOST:PORT"]),
        ('[hub]\ntimezone = "Europe/Berln"', ["hub.timezone"]),
        ("hub = 3", ["must be a table"]),
        ("a = " + "[" * 5000, ["not valid TOML"]),
        ("a = " + "9" * 5000, ["not valid TOML"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_mistake_is_named_with_its_fix(tmp_path, saved, told):
    (path := tmp_path / "config.toml").write_text(saved, encoding="utf-8")
    with pytest.raises(SetupError) as refusal:
        load_config(path)
    message = str(refusal.value)
    assert all(part in message for part in (str(path), *told)), message
    assert "right-key" not in message


def test_a_mistake_in_a_merged_file_names_that_file(tmp_path):
    (tmp_path / "config.d").mkdir()
    (tmp_path / "config.toml").write_text(VILLA)
    (extra := tmp_path / "config.d/villa.toml").write_text('[larnitech.villa]\nwrites = "yes"')
    with pytest.raises(SetupError, match=f"{extra}: larnitech.villa.writes"):
        load_config(tmp_path / "config.toml")
    extra.write_text('[larnitech.villa]\nkey = "other"')
    with pytest.raises(SetupError, match=f"{extra}: larnitech.villa.key: also set in {tmp_path}/config.toml"):
        load_config(tmp_path / "config.toml")


async def test_a_missing_or_foreign_file_is_one_line(lintel):
    assert "lintel setup" in (await lintel("find", status=1)).stderr
    lintel.config.write_text(VILLA, encoding="utf-16")
    [line] = (await lintel("find", status=1)).stderr.splitlines()
    assert "UTF-8" in line
