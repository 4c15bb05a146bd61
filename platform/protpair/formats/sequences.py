"""Reads sequences: FASTA, tables of id and sequence, and STRING's files of other names."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence

import pandas as pd

from protpair.errors import InputError, quoted
from protpair.formats.catalogue import Catalogue
from protpair.formats.text import find_column, find_separator, open_text, read_head, split_line
from protpair.progress import log
from protpair.storage import PathLike

SequenceSource = PathLike | Mapping[str, str] | pd.DataFrame | Catalogue
AliasSource = PathLike | Sequence[PathLike] | None
Record = tuple[str, str, int | None]

ID_COLUMNS = ("id", "proteinid", "entry", "accession", "identifier", "protein", "name", "gene")
SEQUENCE_COLUMNS = (
    "sequence", "seq", "sequences", "proteinsequence", "proteinseq", "aasequence", "aaseq",
    "aminoacidsequence", "aminoacids", "peptide",
)  # fmt: skip


def fasta_records(lines: Iterable[str], source: object) -> Iterator[Record]:
    name, start = None, 0
    parts: list[str] = []
    for number, line in enumerate(lines, 1):
        line = line.strip().lstrip("\ufeff")  # files joined with `cat` keep their BOMs
        if line.startswith(">"):
            if name is not None:
                yield name, "".join(parts), start
            name, start, parts = next(iter(line[1:].split()), ""), number, []
        elif name is None and len(line) >= 20 and line.isalpha():
            raise InputError(source, "a sequence comes before the first '>' line", number)
        elif not line.startswith((";", "#")):
            parts.append(line)
    if name is not None:
        yield name, "".join(parts), start


def _table_records(head: list[str], rest: Iterable[str], source: object) -> Iterator[Record]:
    separator = find_separator(head)
    columns, has_header = (0, 1), False
    # Lines above the first with two fields are titles, unless they are bare sequences.
    is_data = [len(split_line(line, separator)) > 1 or line.strip().isupper() for line in head]
    start = is_data.index(True) if any(is_data) else 0
    for number, line in enumerate(head):
        fields = split_line(line, separator)
        at = find_column(fields, SEQUENCE_COLUMNS)
        others = [place for place, field in enumerate(fields) if field and place != at]
        if at is not None and others:
            named = find_column(fields, ID_COLUMNS)
            columns, start = (others[0] if named is None else named, at), number + 1
            has_header = True
            break
    for number, line in enumerate(itertools.chain(head[start:], rest), start + 1):
        fields = split_line(line, separator)
        if not fields or fields[0].startswith("#"):
            continue
        if not has_header and (len(fields) > 2 or separator not in line):
            cause = f"expected FASTA, or an id and a sequence, but found {quoted(line.strip())}"
            advice = "; other columns need a header with `id` and `sequence`" * (len(fields) > 2)
            raise InputError(source, cause + advice, number)
        name, sequence = (fields[at] if at < len(fields) else "" for at in columns)
        yield name, sequence, number


def _frame_records(frame: pd.DataFrame) -> Iterator[Record]:
    header = [str(column) for column in frame.columns]
    sequence_at, id_at = find_column(header, SEQUENCE_COLUMNS), find_column(header, ID_COLUMNS)
    if sequence_at is None:
        raise InputError("sequences", "the table needs a column named `sequence`")
    names = frame.index if id_at is None else frame.iloc[:, id_at].fillna("")
    for name, sequence in zip(names, frame.iloc[:, sequence_at].fillna(""), strict=True):
        yield str(name).strip(), str(sequence), None


def _read_aliases(path: PathLike) -> tuple[bool, list[tuple[str, str]]]:
    """Whether the file gives each protein's preferred name, and its rows of id and name."""
    with open_text(path) as stream:
        head = read_head(stream, path)
        separator = find_separator(head)
        rows = [split_line(line, separator) for line in itertools.chain(head, stream)]
    is_preferred = any(find_column(row, ["preferredname"]) for row in rows[: len(head)])
    return is_preferred, [(row[0], row[1]) for row in rows if len(row) >= 2]


def _catalogue(source: SequenceSource) -> Catalogue:
    if isinstance(source, Catalogue):
        return source
    if isinstance(source, pd.DataFrame):
        return Catalogue(_frame_records(source), "sequences")
    if not isinstance(source, str | os.PathLike):
        for name, text in source.items():
            if not isinstance(text, str):
                raise InputError("sequences", f"{quoted(str(name))} is not given as text")
        return Catalogue(((str(name), text, None) for name, text in source.items()), "sequences")
    with open_text(source) as stream:
        head = read_head(stream, source)
        if any(line.lstrip().startswith(">") for line in head):
            return Catalogue(fasta_records(itertools.chain(head, stream), source), source)
        return Catalogue(_table_records(head, stream, source), source)


def read_sequences(source: SequenceSource, aliases: AliasSource = None) -> Catalogue:
    """Proteins from a file, a mapping of id to sequence, or a table with `id` and `sequence`."""
    catalogue = _catalogue(source)
    if catalogue.empty_records and catalogue is not source:
        log.warning("%s: skipped %d empty record(s)", catalogue.source, catalogue.empty_records)
    paths = [aliases] if isinstance(aliases, str | os.PathLike) else aliases or []
    files = [(*_read_aliases(path), path) for path in paths]
    for _, rows, path in sorted(files, key=lambda file: not file[0]):
        if not catalogue.add_aliases(rows):
            raise InputError(path, f"names none of the proteins in {catalogue.source}")
    return catalogue
