"""Embeddings: their values, their cache, and finding the model that makes them."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch

from protpair import InputError, ProtpairError
from protpair.features import esm_files
from protpair.models import language_model
from protpair.models.language_model import LanguageModel
from protpair.nn.esm import Esm
from protpair.settings.schema import PpiDataSettings
from support import random_sequence, user_environment


@pytest.fixture
def tiny(tiny_esm, tmp_path, monkeypatch):
    """A copy of the tiny model that nothing has loaded, and an empty cache."""
    monkeypatch.setenv("PROTPAIR_CACHE", str(tmp_path / "cache"))
    return LanguageModel.find(str(shutil.copytree(tiny_esm, tmp_path / "my model")))


def by_definition(folder, windows):
    from transformers import AutoModel, AutoTokenizer

    network, tokeniser = AutoModel.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    states, units = [], []
    for layer in network.encoder.layer[1::2]:
        layer.intermediate.register_forward_hook(lambda *call: units.append(call[2][0, 1:-1]))
    with torch.no_grad():
        for window in windows:
            output = network(**tokeniser(window, return_tensors="pt"), output_hidden_states=True)
            states.append(torch.cat(output.hidden_states[2::2], dim=2)[0, 1:-1])
    peaks = [torch.cat(units[depth::3]).amax(dim=0) for depth in range(3)]
    return torch.cat([torch.cat(states).mean(dim=0), *peaks]).numpy()


def test_the_published_model_gives_what_transformers_does():
    try:
        model = LanguageModel.find(PpiDataSettings.esm["language_model"])
    except ProtpairError as error:
        pytest.skip(str(error))
    assert len(model.revision) == 40
    random = np.random.default_rng(0)
    long, *others = (random_sequence(random, length) for length in (1023, 1, 50, 45))
    sequences = [*others, long, "MKUOBZJ"]
    windows = [*([each] for each in others), [long[:512], long[512:]], ["MKUOBZX"]]
    expected = [by_definition(model.folder(), each) for each in windows]
    np.testing.assert_allclose(model.load().embed(sequences), expected, atol=1e-3)
    assert len(expected[0]) == model.width


def test_both_paths_agree_whatever_is_in_the_batch(tiny_esm):
    random = np.random.default_rng(0)
    sequences = [random_sequence(random, length) for length in (30, 1, 2500, 27, 25, 30, 200)]
    tuned, plain = Esm(tiny_esm), Esm(tiny_esm, is_tuned=False)
    alone = np.vstack([plain.embed([sequence]) for sequence in sequences])
    for path in (tuned, plain):
        np.testing.assert_allclose(path.embed(sequences), alone, atol=1e-4)


def test_an_interrupted_run_resumes_and_a_cut_file_is_made_again(tiny, tmp_path, monkeypatch):
    monkeypatch.setitem(language_model.TASK_RESIDUES, "cpu", 250)
    sequences = [random_sequence(np.random.default_rng(seed)) for seed in range(10)]
    computed = []

    def interrupted(work, tasks):
        for task in tasks:
            if len(computed) == 4:
                computed.append("interrupted")
                raise KeyboardInterrupt
            computed.extend(task)
            yield work(task)

    with pytest.raises(KeyboardInterrupt):
        tiny.embeddings(sequences, interrupted)
    rows = tiny.embeddings(sequences, interrupted)
    assert sorted(computed) == sorted([*sequences, "interrupted"])
    np.testing.assert_allclose(rows, tiny.compute(sequences), atol=2e-3)

    cut = next((tmp_path / "cache").rglob("*.f16"))
    cut.write_bytes(cut.read_bytes()[:10])
    np.testing.assert_allclose(tiny.embeddings(sequences[::-1], interrupted), rows[::-1], atol=2e-3)
    assert len(computed) == 12


def test_cached_embeddings_need_no_model(tiny):
    rows = tiny.embeddings(["MKVLEEQ"])
    gone = replace(tiny, name="/no/such/folder")
    np.testing.assert_array_equal(gone.embeddings(["MKVLEEQ"]), rows)
    with pytest.raises(InputError, match=r"is not here; .* PROTPAIR_LANGUAGE_MODEL"):
        gone.embeddings(["MKVLEEE"])


def test_a_copy_elsewhere_serves_only_if_its_weights_are_the_same(tiny, tiny_esm, monkeypatch):
    changed = tiny.folder()
    (changed / "model.safetensors").write_text("other weights")
    with pytest.raises(InputError, match="has other weights than in training"):
        tiny.folder()
    monkeypatch.setenv(esm_files.ELSEWHERE, f"{changed}{os.pathsep}{tiny_esm}")
    from_the_hub = replace(tiny, name="some/model", revision="a" * 40)
    assert tiny.folder() == from_the_hub.folder() == tiny_esm


def test_offline_the_error_says_what_to_fetch(tmp_path):
    code = "from protpair.features.esm_files import locate; locate('some/model', 'a' * 40, '')"
    environment = user_environment(HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path))
    said = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True).stderr
    assert f"`hf download some/model --revision {'a' * 40} --local-dir DIR`" in said.decode()
    assert b"list DIR in PROTPAIR_LANGUAGE_MODEL" in said


def test_a_wrong_folder_is_refused(tiny, tmp_path):
    folder = tiny.folder()
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    del weights["encoder.layer.0.output.dense.weight"]
    safetensors.torch.save_file(weights, folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(InputError, match=r"weights lack encoder\.layer\.0"):
        LanguageModel.find(str(folder)).load()
    (folder / "model.safetensors").write_text("<html>")
    with pytest.raises(InputError, match="is damaged"):
        LanguageModel.find(str(folder)).load()
    (folder / "config.json").write_text('{"model_type": "bert"}')
    for asked, message in [
        (folder, "does not describe an ESM-2 model"),
        (tmp_path, "is not a language model"),
        (tmp_path / "absent", "neither a folder nor a model's name"),
    ]:
        with pytest.raises(InputError, match=message):
            LanguageModel.find(str(asked))


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ProtpairError, match="esm extra: pip install transformers"):
        LanguageModel.find("some/model")
