import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from protpair.errors import SettingsError
from protpair.settings.resolve import Choices
from protpair.settings.schema import OrRcnnSettings, PpiDataSettings, ZmSlstmSettings
from protpair.tuning.space import Space
from support import ROOT


def read(source, fixed=(), task="ppi"):
    schema = OrRcnnSettings if task == "ppi" else ZmSlstmSettings

    def resolve(point):
        return Choices(overrides=point).resolve(schema, PpiDataSettings, PpiDataSettings())

    return Space.read(source, task, resolve, dict(fixed))


def test_the_papers_space_is_built_in_less_what_the_user_fixes():
    space = read(None)
    assert space.size == 4 * 5 * 5
    assert space.distributions["split_ratio"].choices == (0.5, 0.6, 0.7, 0.8, 0.9)
    assert space.nearest(OrRcnnSettings()) == {"hidden": 50, "repeats": 5, "split_ratio": 0.9}
    assert list(read(None, {"Split-Ratio": 1}).distributions) == ["hidden", "repeats"]


@pytest.mark.parametrize(("name", "task"), [("or-rcnn", "ppi"), ("zm-slstm", "sip")])
def test_the_example_spaces_read(name, task):
    assert read(ROOT / "tune" / f"{name}.yaml", task=task).size == math.inf


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("hidden: [10, 25]", CategoricalDistribution([10, 25])),
        ("Hidden:\r\n  - 10\r\n  - '25'\r\n  - 10\r\n", CategoricalDistribution([10, 25])),
        ("\ufeffhidden: 10,25", CategoricalDistribution([10, 25])),
        ("hidden: 10; 25  # widths", CategoricalDistribution([10, 25])),
        ("hidden: 10", CategoricalDistribution([10])),
        ("split-ratio: [5:5, 9:1]", CategoricalDistribution([0.5, 0.9])),
        ("shortcut: [Residual, concatenate]", CategoricalDistribution(["residual", "concatenate"])),
        ("memory: [yes, no]", CategoricalDistribution([True, False])),
        ("head_widths: [[200, 56], [100]]", CategoricalDistribution(["200,56", "100"])),
        ("repeats: 1..5", IntDistribution(1, 5)),
        ("repeats: [1..5]", IntDistribution(1, 5)),
        ("split_ratio: 5:5..9:1", FloatDistribution(0.5, 0.9)),
        ("noise: 0..1", FloatDistribution(0, 1)),
        ("learning_rate: 1e-3 .. 1e-2 LOG", FloatDistribution(0.001, 0.01, log=True)),
        ("noise: {Low: 0.1, high: 1, log: True}", FloatDistribution(0.1, 1, log=True)),
    ],
)
def test_spellings(tmp_path, text, expected):
    (tmp_path / "space.yaml").write_bytes(text.encode())
    assert list(read(tmp_path / "space.yaml").distributions.values()) == [expected]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hiden: [10]", "did you mean 'hidden'"),
        ("hidden: [0, 10]", "hidden=0"),
        ("hidden: []", "no value"),
        ("hidden: 50..10", "at most"),
        ("noise: 0..1 log", "above 0"),
        ("noise: 0,5", "noise=0,5"),
        ("noise: 0,1; 0,5", "noise=0,1"),
        ("noise: {min: 0, max: 1}", "`low`, `high`"),
        ("shortcut: residual..concatenate", "not a number"),
        ("head_widths: [200, 56]", "itself a list"),
        ("bin_cap: [5400, 100]", "cannot be searched"),
        ("", "no setting"),
        ("- hidden", "key: value"),
    ],
)
def test_a_bad_space_names_its_file_once_and_the_cause(tmp_path, text, message):
    (tmp_path / "space.yaml").write_text(text)
    with pytest.raises(SettingsError, match=message) as raised:
        read(tmp_path / "space.yaml")
    assert str(raised.value).count("space.yaml") == 1


@given(st.lists(st.integers(1, 4096), min_size=1, unique=True), st.sampled_from([",", ", ", ";"]))
def test_a_list_reads_alike_as_text(widths, separator):
    assert read({"hidden": separator.join(map(str, widths))}) == read({"hidden": widths})


@given(st.text("0123456789.,;: -elog", max_size=12), st.sampled_from(["noise", "split_ratio"]))
def test_any_text_is_a_space_of_valid_settings_or_an_error(text, key):
    try:
        space = read({key: text})
    except SettingsError:
        return
    assert getattr(OrRcnnSettings(**space.nearest(OrRcnnSettings())), key) >= 0
