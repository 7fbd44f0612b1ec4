import re
from pathlib import Path

import pytest

from roadpulse.telemetry.errors import RoadpulseError
from roadpulse.telemetry.settings import Settings, load_settings


def test_flags_beat_variables_and_variables_beat_the_file(tmp_path, monkeypatch):
    config = tmp_path / "fleet.toml"
    config.write_text(
        '\ufeffbroker = "file"\r\nprefix = "file."\r\npartitions = 7\r\n[vehicles.v1]\r\nclass = "van"\r\n'
    )
    monkeypatch.setenv("ROADPULSE_BROKER", "variable")
    monkeypatch.setenv("ROADPULSE_PREFIX", "variable.")
    settings = load_settings(config, broker="flag", learn=None)
    assert (settings.broker, settings.prefix, settings.partitions) == ("flag", "variable.", 7)
    assert (settings.class_of("v1"), settings.class_of("v2")) == ("van", "car")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("brokr = 'x'", "unknown field `brokr`"),
        ("partitions = 0", "partitions"),
        ("\n\nbroker = x", "line 3"),
        ("windows_s = [5, 12]", "windows_s"),
        ("time_zone = 'Mars/Base'", "Mars/Base"),
        ("[vehicles.v]\nclass = 'tank'", "tank"),
        ("sasl_username = 'me'", "go together"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, text, cause):
    (config := tmp_path / "fleet.toml").write_text(text)
    with pytest.raises(RoadpulseError, match=f"fleet.toml.*{cause}"):
        load_settings(config)


def test_every_setting_is_documented():
    page = (Path(__file__).parents[1] / "docs" / "settings.md").read_text()
    assert set(Settings.__struct_fields__) <= set(re.findall(r"`\[?(\w+)", page))
