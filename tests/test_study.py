"""Studies, their folds and their baselines."""

import numpy as np
import pandas as pd
import pytest

import protpair
from protpair import InputError, ProtpairError
from protpair.cli.study import NAMES
from protpair.datasets.pair_keys import keys_of
from protpair.features.classic import PROPERTIES, auto_covariance, ctd
from protpair.settings.resolve import Choices
from protpair.settings.schema import OrRcnnSettings
from protpair.training.partners import training_pairs
from protpair.tuning.folds import write_folds
from protpair.tuning.rivals import CLASSIC
from protpair.tuning.studies import SAME_PAIRS, STUDIES
from protpair.tuning.study import plan_trial
from support import QUICK, random_sequence


@pytest.fixture(scope="module")
def data(ray_cluster, network, tmp_path_factory):
    out = tmp_path_factory.mktemp("study") / "data"
    return protpair.prepare_ppi(*network, out=out, settings={"bin_cap": 600}, synthetic=True)


def test_studies_share_runs_and_give_tables_and_figures(data, tmp_path, capsys):
    names, options = ["Baselines", "equations", "sub_classifiers"], {"settings": QUICK | SAME_PAIRS}
    found = protpair.study(names, data, tmp_path, budget=12, **options)
    assert len(list(tmp_path.glob("trials/*"))) == len(STUDIES["baselines"].arms)
    assert "12 epochs" in found["baselines"].budget and not capsys.readouterr().out

    errors = pd.read_table(tmp_path / "baselines.tsv", index_col="row")["MAE"]
    gains = 1 - errors / errors["the training median"]
    assert gains[["OR-RCNN", "R-RCNN", "free vectors, 50 wide"]].min() > 0.8
    assert gains[CLASSIC].min() > 0.2  # their descriptors show little of a planted motif
    assert found["equations"].table["MAE"].iloc[0] == pytest.approx(errors["OR-RCNN"], abs=1e-6)
    assert list(found["sub-classifiers"].table.index) == [f"f{k}" for k in range(1, 20)]
    assert all("<svg" in (tmp_path / f"{name}.svg").read_text() for name in found)

    records = {path: path.stat().st_mtime_ns for path in tmp_path.glob("trials/*/trial.json")}
    again = protpair.study("equations", data, tmp_path, budget=12, resume=True, **options)
    assert again["equations"].table.equals(found["equations"].table)
    assert records == {path: path.stat().st_mtime_ns for path in records}


def test_cross_validation_of_self_interaction(sip_data, tmp_path):
    settings = {"batch_size": 16}
    found = protpair.study("folds", sip_data, tmp_path, folds=2, budget=10, settings=settings)
    auc = found["folds"].table["AUC"]
    assert auc["all folds"] == pytest.approx(auc[["fold 1", "fold 2"]].mean())
    assert auc["all folds"] > 0.9 and "SVM on moments" in auc


@pytest.mark.parametrize("name", STUDIES)
def test_the_arms_of_a_study_differ(name, data, sip_data, tmp_path):
    study = STUDIES[name]
    fitting = data if "scores" in study.needs else sip_data
    trials = [plan_trial(study, arm, fitting, Choices(), tmp_path) for arm in study.arms]
    assert len({trial.key for trial in trials}) == len(study.arms)
    assert name in NAMES.split(", ")


def test_each_pair_is_tested_in_one_fold_and_never_trained_on_there(data, tmp_path):
    def keys(data, part):
        return set(keys_of(data.pairs(part).dropna()))

    def trained(data, **settings):
        return set(keys_of(training_pairs(data, OrRcnnSettings(**settings))))

    folds = write_folds(data, 3, tmp_path)
    held_out = keys(data, "validation") | keys(data, "test")
    tested = [key for fold in folds for key in keys(fold, "test")]
    assert sorted(tested) == sorted(trained(data, beyond_cap=False) | held_out)
    validated = [key for fold in folds for key in keys(fold, "validation")]
    assert len(set(validated)) > 0.9 * len(validated)
    for fold in folds:
        parts = [trained(fold), keys(fold, "validation"), keys(fold, "test")]
        assert sorted(key for part in parts for key in part) == sorted(trained(data) | held_out)


def test_each_group_of_proteins_is_tested_in_one_fold(sip_data, tmp_path):
    def groups(data):
        tables = data.proteins(), data.part("validation"), data.part("test")
        return [set(table["group"].to_pylist()) for table in tables]

    folds, everything = write_folds(sip_data, 3, tmp_path), sorted(set().union(*groups(sip_data)))
    assert sorted(group for fold in folds for group in groups(fold)[2]) == everything
    assert all(sorted(g for part in groups(fold) for g in part) == everything for fold in folds)


def test_a_study_that_cannot_run_writes_nothing(ppi_data, tmp_path):
    with pytest.raises(ProtpairError, match="did you mean 'ratios'"):
        protpair.study("ratio", ppi_data, tmp_path)
    with pytest.raises(InputError, match="holds scored pairs"):
        protpair.study("self-interaction", ppi_data, tmp_path)
    with pytest.raises(InputError, match="held-out proteins"):
        protpair.study("folds", ppi_data, tmp_path)
    assert not list(tmp_path.iterdir())


def test_auto_covariance_follows_its_definition():
    sequence, table = random_sequence(np.random.default_rng(0), 60), pd.DataFrame(PROPERTIES).T
    values = ((table - table.mean()) / table.std(ddof=0)).loc[list(sequence)].to_numpy()
    values = values - values.mean(axis=0)
    expected = [
        np.mean([values[at] * values[at + lag] for at in range(60 - lag)], axis=0)
        for lag in range(1, 31)
    ]
    np.testing.assert_allclose(auto_covariance(sequence), np.ravel(expected), atol=1e-9)


def test_ctd_of_a_worked_example():
    first_quarter = ctd("AAIAICGV" + "D" * 24)[:63]
    composition, transitions, positions = np.split(first_quarter, [7, 28])
    assert composition.tolist() == [5 / 8, 2 / 8, 0, 0, 0, 0, 1 / 8]
    assert (7 * transitions[transitions > 0]).round(9).tolist() == [3, 1, 1]
    assert (8 * positions[:10]).tolist() == [1, 1, 2, 4, 8, 3, 3, 3, 3, 5]
    assert np.isfinite(ctd("M")).all() and np.isfinite(auto_covariance("M")).all()
