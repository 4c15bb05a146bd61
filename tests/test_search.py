"""Searches on real Ray Tune, Ray Train and MLflow."""

import json
import subprocess
import sys
from types import SimpleNamespace

import pandas as pd
import pytest

import protpair
from processes import interrupt, watched
from protpair import InputError, ProtpairError
from protpair.tuning.stopping import Halving
from support import PROTPAIR, QUICK, ROOT, run_cli, train_here, user_environment

GOOD, DIVERGING, IDLE = 0.005, 1e30, 1e-7
SPACE = {"learning_rate": [GOOD, DIVERGING, IDLE]}
SETTINGS = QUICK | {"epochs": 40, "patience": 0}


@pytest.fixture(scope="module")
def search(ppi_data, tmp_path_factory):
    """A search that was interrupted in its first trial and resumed, and the resumed command."""
    folder = tmp_path_factory.mktemp("search")
    (folder / "space.yaml").write_text(json.dumps(SPACE))
    arguments = ["tune", "--data", ppi_data.folder, "--out", folder / "with space"]
    arguments += ["--space", folder / "space.yaml", "--parallel", "1"]
    arguments += [f"--set={key}={value}" for key, value in SETTINGS.items()]
    with watched([*PROTPAIR, *arguments], folder, stderr=subprocess.PIPE) as process:
        assert any("epoch 8/40" in line for line in process.stderr)
        assert "Traceback" not in interrupt(process)
    assert process.returncode == 130
    assert not (folder / "with space/best.yaml").exists()
    resumed = run_cli(*arguments, "--resume")
    assert resumed.returncode == 0, resumed.stderr
    return folder / "with space", resumed


def test_a_search_resumes_outlives_a_failure_and_stops_a_weak_trial(search):
    out, resumed = search
    trials = pd.read_table(out / "trials.tsv").set_index("learning_rate")
    statuses = {GOOD: "finished", IDLE: "stopped early", DIVERGING: "failed"}
    assert trials["status"].to_dict() == statuses
    assert trials["epochs_run"][GOOD] == 40 > 2 * trials["epochs_run"][IDLE]
    assert "NaN" in trials["cause"][DIVERGING]
    assert f"learning_rate={GOOD}, epoch 4/40" not in resumed.stderr
    assert resumed.stdout.startswith("Trials") and "Traceback" not in resumed.stderr


def test_the_winner_alone_is_tested_and_its_settings_reproduce_it(search, ppi_data):
    out, _ = search
    assert list(out.rglob("metrics.json")) == [out / "best/metrics.json"]
    winner, again = protpair.load(out).bundle, train_here(ppi_data, config=out / "best.yaml")
    assert again.model.settings == winner.model.settings
    assert again.metrics["test"]["mae"] == pytest.approx(winner.metrics["test"]["mae"], abs=0.01)


def test_trials_are_nested_runs(search, tracking_uri):
    import mlflow

    client = mlflow.MlflowClient(tracking_uri)
    parent = client.get_run(json.loads((search[0] / "search.json").read_text())["runs"]["search"])
    nested = f"tags.mlflow.parentRunId = '{parent.info.run_id}'"
    runs = client.search_runs([parent.info.experiment_id], nested)
    statuses = {float(run.data.params["learning_rate"]): run.info.status for run in runs}
    assert statuses == {GOOD: "FINISHED", IDLE: "KILLED", DIVERGING: "FAILED"}
    assert len(runs) == 3 and not any("test.mae" in run.data.metrics for run in runs)
    assert parent.info.status == "FINISHED" and parent.data.metrics["test.mae"] < 0.06


def test_a_trial_is_stopped_after_the_grace_period_and_only_if_clearly_behind():
    def stopped_at(errors):
        asked = []
        halving = Halving(lambda trial: asked.append(progress))
        for name, curve in {"leader": [0.1] * 10, "other": errors}.items():
            halving.on_trial_add(None, trial := SimpleNamespace(trial_id=name))
            for progress, error in zip(range(10, 101, 10), curve, strict=True):
                halving.on_trial_result(None, trial, {"progress": progress, "error": error})
        return min(asked, default=None)

    assert stopped_at([0.2] * 10) == 20
    assert stopped_at([0.2] + [0.1005] * 9) is None
    assert stopped_at([0.1] * 6 + [0.102] * 4) == 70
    assert stopped_at([0.1] * 7 + [0.2] * 3) is None


def test_a_search_is_never_overwritten_or_changed_unasked(search, ppi_data):
    out, _ = search
    with pytest.raises(InputError, match="already exists"):
        protpair.tune(ppi_data, out)
    with pytest.raises(InputError, match="other ranges"):
        protpair.tune(ppi_data, out, space={"learning_rate": [1]}, settings=SETTINGS, resume=True)
    with pytest.raises(ProtpairError, match="trials must be"):
        protpair.tune(ppi_data, out, trials=0, overwrite=True)
    assert (out / "best.yaml").exists()


def test_a_search_for_zm_slstm_runs_two_trials_side_by_side(sip_data, tmp_path):
    settings = {"epochs": 10, "batch_size": 16}
    found = protpair.tune(sip_data, tmp_path, trials=2, parallel=2, settings=settings)
    assert len(found.trials.drop_duplicates(list(found.best))) == 2
    assert protpair.load(found).bundle.model.settings.layers == found.best["layers"]
    assert found.metrics["test"]["auroc"] > 0.9


def test_a_jobs_script_finds_inputs_from_its_uploaded_folder(tmp_path):
    (uploaded := tmp_path / "working_dir_files").mkdir()
    result = subprocess.run(
        [sys.executable, ROOT / "tune/study.py", "ratios", "--data", "absent", "--out", "o"],
        cwd=uploaded,
        env=user_environment(PROTPAIR_JOB_HOME=str(tmp_path)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1 and f"{uploaded}/absent: no such folder" in result.stderr
