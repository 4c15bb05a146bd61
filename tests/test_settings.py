import re
from types import SimpleNamespace

import pytest

from protpair.errors import SettingsError
from protpair.settings import schema
from protpair.settings.resolve import Choices, parse_assignments, to_yaml
from protpair.settings.schema import OrRcnnSettings, PpiDataSettings
from protpair.training.recipes import resolve_settings
from support import ROOT


def for_training(prepared=None, **choices):
    return Choices(**choices).resolve(
        OrRcnnSettings, PpiDataSettings, prepared or PpiDataSettings()
    )


def test_overrides_beat_the_file_which_beats_the_preset(tmp_path):
    (tmp_path / "c.yaml").write_text("preset: paper\nhidden: 25\nepochs: 3\nsplit_ratio: 7:3\n")
    typed = parse_assignments(["Epochs=5", "head-widths=30,10", "shortcut=Residual"])
    chosen = for_training(config=tmp_path / "c.yaml", overrides=typed)
    assert (chosen.pad_to, chosen.hidden, chosen.epochs, chosen.split_ratio) == (2000, 25, 5, 0.7)
    assert (chosen.head_widths, chosen.shortcut) == ((30, 10), "residual")


@pytest.mark.parametrize("preset", ["default", "paper", "esm"])
def test_a_saved_config_reads_back(tmp_path, preset):
    (tmp_path / "c.yaml").write_text(to_yaml(for_training(preset=preset)))
    assert for_training(config=tmp_path / "c.yaml") == for_training(preset=preset)


def test_the_defaults_for_labels_leave_the_paper_preset_alone():
    data = SimpleNamespace(task="ppi", manifest={"target": "labels", "settings": {}})
    default, paper = (resolve_settings(data, Choices(name)) for name in ("default", "paper"))
    assert default == OrRcnnSettings(**OrRcnnSettings.for_labels)
    assert paper == OrRcnnSettings(**OrRcnnSettings.paper, criterion="mse")


def test_shared_keys_follow_the_data():
    assert for_training(PpiDataSettings(bins=10)).bins == 10


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"overrides": {"epoch": 3}}, "did you mean 'epochs'"),
        ({"overrides": {"hidden": "0"}}, "hidden=0: .* greater than or equal to 1"),
        ({"overrides": {"learning_rate": "nan"}}, "finite"),
        ({"overrides": {"split": "unseen"}}, "prepared with split=random"),
        ({"overrides": {"pad_to": 500}}, "need pad_to of at least 971"),
        ({"preset": "esm", "overrides": {"embedding_components": 0}}, "residue_encoder=true"),
        ({"preset": "best"}, "unknown preset"),
        ({"config": "absent.yaml"}, "absent.yaml: No such file"),
    ],
)
def test_errors(choices, message):
    with pytest.raises(SettingsError, match=message):
        for_training(**choices)


def test_prepare_does_not_swallow_a_setting_of_train():
    with pytest.raises(SettingsError, match="epochs is a setting of `train`"):
        Choices(overrides={"epochs": 3}).resolve(PpiDataSettings, OrRcnnSettings)


def test_every_setting_is_documented():
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs/settings.md").read_text()))
    schemas = [value for name, value in vars(schema).items() if name.endswith("Settings")]
    assert {key for each in schemas for key in each.model_fields} <= documented
