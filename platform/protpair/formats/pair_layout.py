"""Works out from its first lines which columns of a pairs file hold the ids and the score."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from protpair.errors import InputError, quoted
from protpair.formats.scores import parse_score
from protpair.formats.text import column_name, find_column, find_separator, split_line

SCORE_COLUMNS = (
    "combinedscore", "label", "score", "confidence", "confidencescore", "labels", "interacts",
    "interaction", "class",
)  # fmt: skip
_STEM = (
    "(?:protein|prot|itemid|id|node|gene|interactor|partner|uniprot|accession|name|symbol|orf)"
    "(?:id|name|symbol)?"
)
_ID_COLUMNS = [
    (re.compile(first), re.compile(second))
    for first, second in [
        ("protein1", "protein2"),
        (f"{_STEM}[1a](?:id)?", f"{_STEM}[2b](?:id)?"),
        (f"first(?:{_STEM})?", f"second(?:{_STEM})?"),
        (f"bait(?:{_STEM})?", f"prey(?:{_STEM})?"),
        (f"host(?:{_STEM})?", f"(?:pathogen|virus)(?:{_STEM})?"),
        (f"(?:source|query|from)(?:{_STEM})?", f"(?:target|to)(?:{_STEM})?"),
        ("p?[1a]", "p?[2b]"),
    ]
]


@dataclass(frozen=True)
class Layout:
    first: int
    second: int
    score: int | None
    width: int  # the most fields that a row may have
    separator: str = ""
    skipped_lines: int = 0


def id_columns(header: Sequence[str]) -> tuple[int, int] | None:
    names = [column_name(field) for field in header]
    for patterns in _ID_COLUMNS:
        found = [[at for at, name in enumerate(names) if p.fullmatch(name)] for p in patterns]
        if all(found):
            return found[0][0], found[1][0]
    return None


def score_column(fields: Sequence[str], ids: tuple[int, int], source: object) -> int | None:
    """The column named as a score, or else the only one after the ids."""
    named = find_column(fields, SCORE_COLUMNS)
    others = [at for at, field in enumerate(fields) if field and at > min(ids) and at not in ids]
    if named is None and len(others) > 1:
        raise InputError(source, "has several columns beside the ids; name one `score` or `label`")
    return next(iter(others), None) if named is None else named


def _ends_in_score(fields: Sequence[str]) -> bool:
    return len(fields) > 2 and not math.isnan(parse_score(fields[-1]))


def find_layout(
    head: Sequence[str], is_id: Callable[[str], bool], scored: bool, source: object
) -> Layout:
    """`is_id` tells a header from a first row of data, which must never be lost as one."""
    if head[0].startswith(">") and not is_id(head[0].split()[0]):
        raise InputError(source, "is FASTA, not a table of pairs")
    separator = find_separator(head)
    rows = [split_line(line, separator) for line in head]
    known = next((at for at, row in enumerate(rows) if any(map(is_id, row[:2]))), len(rows))
    candidates = [
        at
        for at, row in enumerate(rows)
        if sum(map(bool, row)) >= 2 and (not row[0].startswith("#") or at == known)
    ]
    header = next(
        (at for at in range(known) if id_columns(rows[at]) and not _ends_in_score(rows[at])), None
    )
    if header is None:
        if not candidates:
            found = next(line.strip() for line in head if line.strip())
            raise InputError(source, f"needs two ids a row, but starts with {quoted(found)}")
        # Under names of its own, a header shows by having words where the data has scores.
        data = next((at for at in candidates if _ends_in_score(rows[at])), 0)
        header = max((at for at in candidates if at < data), default=None)
        if header is not None and (header >= known or len(rows[header]) != len(rows[data])):
            header = None

    start = min(candidates[0], known) if header is None else header + 1
    fields = rows[candidates[0] if header is None else header]
    if fields[0] == "#" and separator == " ":
        fields = fields[1:]
    filled = [at for at, field in enumerate(fields) if field]
    ids = (None if header is None else id_columns(fields)) or (filled[0], filled[1])
    if header is None:  # the first row may lack a score that the others have
        fields = max((rows[at] for at in candidates), key=len)
    score = score_column(fields, ids, source) if scored else None
    return Layout(*ids, score, len(fields), separator, start)
