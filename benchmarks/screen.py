"""`screen` against a plain PyTorch loop over the same head and vectors, and its memory."""

import argparse
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import torch
from torch import Tensor, nn

import machine
import protpair
from baseline import best_rate
from protpair.datasets.synthetic import write_fasta
from protpair.formats.sequences import read_sequences
from protpair.prediction.pairs import PairPredictor

TOP = 10_000


@torch.inference_mode()
def plain_loop(predictor: PairPredictor, vectors: Tensor, batch: int, count: int) -> Tensor:
    """The best of the first `count` pairs, as a user would write it."""
    model = predictor.model
    *hidden, last = model.head.layers  # type: ignore[misc]
    head = nn.Sequential(*(x for layer in hidden for x in (layer, nn.LeakyReLU(0.3, True))), last)
    first, second = _pairs(len(vectors))
    best = torch.empty(0)
    for start in range(0, count, batch):
        rows = slice(start, min(start + batch, count))
        logits = head(vectors[first[rows]] * vectors[second[rows]])
        confidence = (logits[:, :-1].sigmoid().sum(dim=1) + 0.5) / model.bins
        scores = confidence * (logits[:, -1] + model.prior).sigmoid()
        best = torch.cat([best, scores[scores > best[-1]] if len(best) == TOP else scores])
        best = best.topk(min(TOP, len(best))).values
    return best


@cache
def _pairs(proteins: int) -> tuple[Tensor, ...]:
    return tuple(torch.triu_indices(proteins, proteins, 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, required=True, help="trained with the default preset")
    model = parser.parse_args().model.absolute()
    predictor, catalogue = protpair.load(model), read_sequences(machine.yeast_sequences())
    assert isinstance(predictor, PairPredictor)
    print(machine.describe())

    predictor.vectors(catalogue.sequences[:64])
    start = time.perf_counter()
    vectors = predictor.vectors(catalogue.sequences)[list(catalogue.numbers.values())]
    encoding = time.perf_counter() - start
    count = len(vectors) * (len(vectors) - 1) // 2
    sizes = [1024, 4096, 16384, 65536]
    rates = [best_rate(partial(plain_loop, predictor, vectors, size), [2**19]) for size in sizes]
    batch, start = sizes[rates.index(max(rates))], time.perf_counter()
    plain_loop(predictor, vectors, batch, count)
    plain = time.perf_counter() - start
    start = time.perf_counter()
    protpair.screen(predictor, catalogue, top=TOP)
    ours = time.perf_counter() - start
    print(f"{count:,} pairs; plain loop on ready vectors: {plain:.1f} s (batch {batch})")
    for name, taken in (("with its encoding", ours), ("on ready vectors", ours - encoding)):
        print(f"screen {name}: {taken:.1f} s, {count / taken:,.0f} pairs/s; {plain / taken:.2f}×")

    human = read_sequences(machine.data_file("sip/human_sip.tsv.gz")).sequences
    many = dict(enumerate((human + catalogue.sequences)[:20_000]))
    with tempfile.TemporaryDirectory() as scratch:
        large = write_fasta(Path(scratch, "large.fasta"), {f"p{at}": s for at, s in many.items()})
        for sequences, selection in [
            (machine.yeast_sequences(), ["--top", TOP]),
            (large, ["--min-score", 0.01]),
        ]:
            command = [*machine.PROTPAIR, "screen", "--model", model, "--sequences", sequences]
            seconds, memory = machine.run_measured(
                [*command, *selection, "--out", "out.tsv"], Path(scratch)
            )
            with Path(scratch, "out.tsv").open() as table:
                rows = sum(1 for _ in table) - 1
            print(sequences.name, *selection, f"{seconds:.0f} s, {memory:.2f} GB, {rows:,} rows")


if __name__ == "__main__":
    main()
