"""Reads proteins that are labelled as self-interacting or not."""

import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from protpair.errors import InputError, quoted
from protpair.formats.catalogue import Catalogue
from protpair.formats.scores import parse_score
from protpair.formats.sequences import ID_COLUMNS, SEQUENCE_COLUMNS, SequenceSource, read_sequences
from protpair.formats.text import find_column, find_header, named_rows, open_text, read_head
from protpair.storage import PathLike

LabelSource: TypeAlias = PathLike | pd.DataFrame
_COLUMNS = (ID_COLUMNS, ("label", "labels", "class", "interacts", "sip"), SEQUENCE_COLUMNS)


@dataclass(frozen=True)
class Labelled:
    """Which sequences of the catalogue were called positive, and which negative. Some are both."""

    catalogue: Catalogue
    positive: np.ndarray
    negative: np.ndarray
    records: int


def _rows(source: LabelSource) -> Iterator[tuple[int, list[str]]]:
    if isinstance(source, pd.DataFrame):
        places = [find_column(list(map(str, source.columns)), names) for names in _COLUMNS]
        if None in places:
            raise InputError("labels", "needs the columns id, label and sequence")
        yield from enumerate(source.iloc[:, places].astype(str).fillna("").to_numpy().tolist(), 1)
        return
    with open_text(source) as stream:
        head = read_head(stream, source)
        is_named = find_header(head, _COLUMNS[1:2]) or find_header(head, _COLUMNS[2:])
        yield from named_rows(itertools.chain(head, stream), source, _COLUMNS, not is_named)


def _labelled(rows: list[tuple[str, bool, str, int | None]], source: object) -> Labelled:
    catalogue = Catalogue(((name, text, line) for name, _, text, line in rows), source)
    called = np.zeros((2, len(catalogue.sequences)), bool)
    for name, label, text, _ in rows:
        if text.strip("* "):
            called[int(label), catalogue.numbers[name]] = True
    return Labelled(catalogue, called[1], called[0], len(rows))


def read_labels(source: LabelSource) -> Labelled:
    """A table with the columns id, label and sequence."""
    name = source if isinstance(source, str | os.PathLike) else "labels"
    rows: list[tuple[str, bool, str, int | None]] = []
    for line, (protein, label, text) in _rows(source):
        if parse_score(label) not in (0, 1):
            raise InputError(name, f"{quoted(label)} is not a label 0 or 1", line, label)
        rows.append((protein, parse_score(label) == 1, text, line))
    return _labelled(rows, name)


def read_classes(positives: SequenceSource, negatives: SequenceSource) -> Labelled:
    """One file of sequences for each class."""
    files = {True: read_sequences(positives), False: read_sequences(negatives)}
    rows: list[tuple[str, bool, str, int | None]] = []
    for label, file in files.items():
        rows += [(name, label, file.sequences[file.numbers[name]], None) for name in file.names]
        rows += [("", label, "", None)] * file.empty_records
    return _labelled(rows, " and ".join(file.source for file in files.values()))
