import re

from setpoint.services.settings import Settings
from tests.support import ROOT


def test_the_manual_gives_every_setting_with_its_default():
    manual = (ROOT / "docs" / "operations.md").read_text(encoding="utf-8")
    listed = dict(re.findall(r"^\| `([A-Z_]+)` \| (.*?) \|", manual, re.MULTILINE))
    assert {name: re.sub("[`,]", "", default) for name, default in listed.items()} == {
        name.upper(): str(field.default or "") for name, field in Settings.model_fields.items()
    }
