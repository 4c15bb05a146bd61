"""ESM-2 through transformers: a protein's sequence in, one pooled vector out."""

import json
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import rnn

from protpair.errors import InputError
from protpair.nn.kernels.attention import attend
from protpair.nn.kernels.threads import thread_map, threads_for_kernels

WINDOW = 1022  # residues: the most that ESM-2 was trained on
DEPTHS = 3
BATCH_POSITIONS = {"cpu": 512, "cuda": 16_384}  # a CPU gains nothing from more
_TUNED = "protpair"


def _tuned_attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor, **_: Any
) -> tuple[Tensor, None]:
    return attend(query, key, value, mask.sum(dim=1)), None


def _load(folder: Path, is_tuned: bool) -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    transformers.AttentionInterface.register(_TUNED, _tuned_attention)
    transformers.AttentionMaskInterface.register(_TUNED, lambda attention_mask, **_: attention_mask)
    try:
        network, loading = transformers.EsmModel.from_pretrained(
            folder,
            add_pooling_layer=False,
            attn_implementation=_TUNED if is_tuned else "sdpa",
            dtype=torch.float32,
            output_loading_info=True,
        )
    except Exception as error:  # each format of weights has errors of its own
        cause = str(error).partition("\n")[0][:200]
        raise InputError(folder, f"the language model is damaged ({cause})") from None
    # transformers would make up what is missing.
    if missing := sorted(key for key in loading["missing_keys"] if "contact_head" not in key):
        raise InputError(folder, f"the language model's weights lack {missing[0]}")
    if is_tuned:
        for layer in network.encoder.layer:  # its own GELU takes five passes
            layer.intermediate = nn.Sequential(layer.intermediate.dense, nn.GELU())
    return network.eval()


def _depths(layers: int) -> set[int]:
    return {-(-layers * step // DEPTHS) for step in range(1, DEPTHS + 1)}


def _batches(lengths: np.ndarray, positions: int) -> Iterator[np.ndarray]:
    """Longest first. Padding fills at most a fifth of any row."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        longest = lengths[order[0]]
        batch = order[: max(1, positions // longest)]
        batch = batch[lengths[batch] >= 0.8 * longest]
        yield batch
        order = order[len(batch) :]


class Esm:
    """At a third, two thirds and all of its depth: the mean of the residues' states, and the
    highest activation of each feed-forward unit, which finds a motif that the mean dilutes.
    """

    def __init__(self, folder: Path, device: str = "cpu", is_tuned: bool = True) -> None:
        self.device, self.network = device, _load(folder, is_tuned and device == "cpu").to(device)
        words = {word: at for at, word in enumerate((folder / "vocab.txt").read_text().split())}
        self._ids = np.array([words.get(chr(code), words["X"]) for code in range(128)])
        self._start, self._end, self._padding = (words[w] for w in ("<cls>", "<eos>", "<pad>"))
        self._pass = threading.local()
        encoder = self.network.encoder
        for depth in _depths(len(encoder.layer)):
            layer = encoder.layer[depth - 1]
            layer.intermediate.register_forward_hook(self._take_peaks)
            states = encoder.emb_layer_norm_after if depth == len(encoder.layer) else layer
            states.register_forward_hook(self._take_sums)

    @staticmethod
    def width(folder: Path) -> int:
        """Of an embedding."""
        config = json.loads((folder / "config.json").read_bytes())
        each = config["hidden_size"] + config["intermediate_size"]
        return each * len(_depths(config["num_hidden_layers"]))

    def _residues(self, values: Tensor) -> Iterator[Tensor]:
        return (row[1 : 1 + n] for row, n in zip(values, self._pass.lengths, strict=True))

    def _take_sums(self, module: nn.Module, inputs: Any, states: Tensor) -> None:
        self._pass.sums.append(torch.stack([row.sum(dim=0) for row in self._residues(states)]))

    def _take_peaks(self, module: nn.Module, inputs: Any, units: Tensor) -> None:
        self._pass.peaks.append(torch.stack([row.amax(dim=0) for row in self._residues(units)]))

    @torch.inference_mode()
    def _run(self, windows: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        rows = [torch.tensor(np.r_[self._start, window, self._end]) for window in windows]
        ids = rnn.pad_sequence(rows, True, self._padding).to(self.device)
        own = self._pass
        own.lengths, own.sums, own.peaks = list(map(len, windows)), [], []
        self.network(ids, attention_mask=ids != self._padding)
        return torch.cat(own.sums, 1).cpu().numpy(), torch.cat(own.peaks, 1).cpu().numpy()

    def embed(self, sequences: Sequence[str]) -> np.ndarray:
        """A long protein is cut into equal windows, and all their residues are pooled."""
        lengths = np.array(list(map(len, sequences)))
        counts = -(-lengths // WINDOW)
        windows = [
            window
            for sequence, count in zip(sequences, counts, strict=True)
            for window in np.array_split(self._ids[list(sequence.encode())], count)
        ]
        batches = list(_batches(np.array(list(map(len, windows))), BATCH_POSITIONS[self.device]))
        work = [[windows[at] for at in batch] for batch in batches]
        with threads_for_kernels():
            pooled = (thread_map if self.device == "cpu" else map)(self._run, work)
        order, starts = np.argsort(np.concatenate(batches)), counts.cumsum() - counts
        sums, peaks = (np.concatenate(part)[order] for part in zip(*pooled, strict=True))
        means = np.add.reduceat(sums, starts) / lengths[:, None]
        return np.hstack([means, np.maximum.reduceat(peaks, starts)], dtype=np.float32)
