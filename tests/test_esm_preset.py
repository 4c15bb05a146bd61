"""Both models on embeddings, from `prepare` to an answer. The language model is tiny and random."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import protpair
from protpair.datasets.synthetic import write_classes
from protpair.formats.sequences import read_sequences
from protpair.serving.deployments import answer_each, new_scorer
from protpair.serving.messages import Query
from protpair.settings.resolve import Choices
from protpair.settings.schema import ServeSettings
from protpair.training.recipes import resolve_settings
from protpair.tuning.folds import write_folds
from protpair.tuning.space import Space
from support import random_sequence, train_here, user_environment

SMALL = {"epochs": 20, "batch_size": 16, "embedding_components": 32, "unlisted_partners": 16}


@pytest.fixture(scope="module")
def esm(ray_cluster, tiny_esm):
    return {"preset": "esm", "settings": {"language_model": str(tiny_esm)}, "synthetic": True}


@pytest.fixture(scope="module")
def data(esm, network, tmp_path_factory):
    return protpair.prepare_ppi(*network, out=tmp_path_factory.mktemp("esm"), **esm)


@pytest.fixture(scope="module")
def run(data, tmp_path_factory):
    return protpair.train(data, tmp_path_factory.mktemp("esm-run"), workers=2, settings=SMALL)


def test_the_preset_holds_out_the_proteins_that_unseen_does(data, ppi_data):
    pd.testing.assert_frame_equal(data.pairs("test"), ppi_data.pairs("test"))
    assert data.manifest["fingerprint"] != ppi_data.manifest["fingerprint"]


def test_training_follows_the_data_unless_told_otherwise(data, ppi_data):
    def settings_at(point):
        return resolve_settings(data, Choices(overrides=point))

    assert settings_at({}) == resolve_settings(data, Choices("esm"))
    assert resolve_settings(data, Choices("default")) == resolve_settings(ppi_data, Choices())
    assert "embedding_noise" in Space.read(None, "ppi", settings_at, {}).distributions
    with pytest.raises(protpair.InputError, match="has no embeddings; run `prepare` again"):
        resolve_settings(ppi_data, Choices("esm"))


def test_new_proteins_are_scored_alike_by_every_path(run, data, network, tiny_esm):
    by_seen = run.metrics["test"]["by_seen"]
    # Random weights pass on composition alone, which tells a protein's family seven times in ten.
    assert by_seen["2"]["auroc"] > 0.95 and by_seen["1"]["auroc"] > 0.75
    card = json.loads((run.folder / "model/bundle.json").read_text())
    assert card["blueprint"]["language_model"]["name"] == str(tiny_esm)

    test, texts = data.pairs("test").dropna(), dict(enumerate(data.sequences()))
    table = protpair.predict(run, texts, test[["second", "first"]].to_numpy().tolist())
    errors = table["listed_score"] - test["score"].to_numpy()
    assert errors.abs().mean() == pytest.approx(run.metrics["test"]["mae"], abs=1e-4)
    best = protpair.screen(run, network[1], top=5)
    everything = protpair.predict(run, network[1])["score"]
    np.testing.assert_allclose(best["score"], everything.nlargest(5), atol=1e-5)


def test_data_without_embeddings_can_be_evaluated_on(run, ppi_data):
    assert protpair.evaluate(run, ppi_data)["mae"] == pytest.approx(run.metrics["test"]["mae"])


def test_cached_proteins_and_the_other_presets_import_no_transformers(run, ppi_run, network):
    code = "import sys, protpair\nfor m in sys.argv[2:]: protpair.predict(m, sys.argv[1])\n"
    command = [sys.executable, "-c", code + "print(*sys.modules)", network[1], run, ppi_run]
    loaded = subprocess.check_output(command, env=user_environment(), text=True).split()
    assert "torch" in loaded
    assert not {"transformers", "huggingface_hub"} & set(loaded)


def test_a_server_limits_what_it_embeds_and_stores_none(run, network, tmp_path, monkeypatch):
    random = np.random.default_rng(1)
    new = [random_sequence(random) for _ in range(5)]
    known = read_sequences(network[1]).sequences[:10]
    scorer = new_scorer(protpair.load(run).bundle, None, ServeSettings(max_embedded_residues=250))
    queries = [
        Query(list(map(str, range(len(texts)))), texts, None, np.array([[0, 1]]))
        for texts in (new[:2], new[2:], known)
    ]
    replies = answer_each(scorer, queries)
    assert [reply.status for reply in replies] == [200, 422, 200]
    assert b"300 residues to embed; the limit max_embedded_residues is 250" in replies[1].body
    assert scorer.card().language_model == "tiny esm"

    monkeypatch.setenv("PROTPAIR_CACHE", str(tmp_path))
    answer_each(scorer, [Query(["a"], new[4:], None, np.array([[0, 0]]))])
    assert not any(tmp_path.iterdir())
    expected = protpair.predict(run, dict(enumerate(new[:2])))["score"][0]
    assert json.loads(replies[0].body)["predictions"][0]["score"] == pytest.approx(expected, 1e-3)


def test_labels_with_given_parts_pair_batches_and_the_encoder_beside(esm, network, tmp_path):
    links = pd.read_csv(network[0], sep=" ")[::2]
    links["combined_score"] = (links["combined_score"] > 700).astype(int)
    parts = {"validation": links[1::4], "test": links[2::4]}
    data = protpair.prepare_ppi(links[::4], network[1], out=tmp_path, **parts, **esm)
    assert data.manifest["settings"]["split"] == "random"
    beside = {"residue_encoder": True, "repeats": 1, "batches": "pairs", "unlisted_partners": 0}
    assert train_here(data, overrides=beside).metrics["test"]["auroc"] > 0.9


def test_self_interaction(esm, tmp_path):
    positives, negatives = write_classes(tmp_path, proteins=200)
    data = protpair.prepare_sip(positives, negatives, out=tmp_path / "data", **esm)
    small = {"epochs": 15, "batch_size": 16, "features": "moments", "members": 2}
    train_here(data, overrides=small).save(tmp_path / "model")
    model = protpair.load(tmp_path / "model")
    assert model.bundle.metrics["test"]["auroc"] > 0.9
    assert protpair.evaluate(model, data)["auroc"] == model.bundle.metrics["test"]["auroc"]
    assert protpair.evaluate(model, positives=positives, negatives=negatives)["auroc"] > 0.9
    scores = [model.predict(each)["score"].mean() for each in (positives, negatives)]
    assert scores[0] > scores[1] + 0.2
    for fold in write_folds(data, 2, tmp_path / "folds"):
        assert fold.embeddings().shape[1] == model.bundle.model.language_model.width
