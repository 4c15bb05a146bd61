"""Embedding beside plain transformers, and a yeast screen of cached proteins beside `default`."""

import argparse
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch

import machine
import protpair
from protpair.formats.sequences import read_sequences
from protpair.models.language_model import LanguageModel
from protpair.nn.esm import WINDOW

SAMPLE = 100


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


@torch.inference_mode()
def plain_seconds(folder: Path, sequences: Sequence[str]) -> float:
    """Mean states as a user would compute them, sorted by length, at the better batch size."""
    from transformers import AutoModel, AutoTokenizer

    network, tokeniser = AutoModel.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)

    def run(size: int) -> None:
        for start in range(0, len(sequences), size):
            batch = tokeniser(sequences[start : start + size], return_tensors="pt", padding=True)
            (network(**batch)[0] * batch["attention_mask"][..., None]).sum(dim=1)

    return min(seconds(partial(run, size)) for size in (1, 4))


def compare_embedding(model: LanguageModel) -> None:
    human = read_sequences(machine.data_file("sip/human_sip.tsv.gz")).sequences
    sample = sorted([text for text in human if len(text) <= WINDOW][::50][:SAMPLE], key=len)
    model.compute(sample[:2])
    ours, plain = seconds(partial(model.compute, sample)), plain_seconds(model.folder(), sample)
    residues = sum(map(len, sample))
    print(f"{len(sample)} human proteins, {residues:,} residues: {residues / ours:,.0f} a second")
    print(f"transformers: {residues / plain:,.0f}; {plain / ours:.2f}×")

    config, square = model.load().network.config, torch.randn(2048, 2048)
    peak = 2 * 2048**3 / min(seconds(lambda: square @ square) for _ in range(5))
    dense = 2 * config.hidden_size + config.intermediate_size
    each = sum(len(text) * (dense + len(text)) for text in sample)
    operations = 4 * config.num_hidden_layers * config.hidden_size * each
    print(f"{operations / ours / peak:.0%} of the rate of a large matrix product")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for preset in ("esm", "default"):
        parser.add_argument(f"--{preset}", type=Path, required=True, help="a pair model")
    models = {preset: path.absolute() for preset, path in vars(parser.parse_args()).items()}
    print(machine.describe())
    language_model = protpair.load(models["esm"]).bundle.model.language_model
    assert language_model
    compare_embedding(language_model)

    yeast = read_sequences(machine.yeast_sequences())
    language_model.embeddings(yeast.sequences)
    size = sum(language_model.cached(text).stat().st_blocks * 512 for text in yeast.sequences)
    print(f"The cache for {len(yeast.sequences):,} yeast sequences: {size / 1e6:.0f} MB on disk")
    pairs = len(yeast.numbers) * (len(yeast.numbers) - 1) // 2
    for preset, model in models.items():
        command = [*machine.PROTPAIR, "screen", "--model", model, "--top", 10_000]
        command += ["--sequences", machine.yeast_sequences(), "--out", "out.tsv"]
        with tempfile.TemporaryDirectory() as scratch:
            taken, memory = min(machine.run_measured(command, Path(scratch)) for _ in range(2))
        print(f"screen, {preset}: {taken:.1f} s, {memory:.2f} GB, {pairs / taken:,.0f} pairs/s")


if __name__ == "__main__":
    main()
