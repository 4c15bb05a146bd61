"""Tells which kind of evidence a file holds."""

import itertools

from protpair.errors import InputError
from protpair.formats.evidence import biogrid, mitab, uniprot
from protpair.formats.evidence.finding import Finding
from protpair.formats.text import find_header, open_text, read_head
from protpair.storage import PathLike


def read_evidence(path: PathLike) -> list[Finding]:
    with open_text(path) as stream:
        head = read_head(stream, path)
        lines = itertools.chain(head, stream)
        if any(line.startswith("ID   ") for line in head):
            return list(uniprot.read_flat_file(lines, path))
        if find_header(head, [biogrid.COLUMNS[:1]]):
            return list(biogrid.read_biogrid(lines, path))
        if find_header(head, [uniprot.SUBUNIT_COLUMNS]):
            return list(uniprot.read_subunit_table(lines, path))
        if any(line.count("\t") + 1 >= mitab.REQUIRED_COLUMNS and "MI:" in line for line in head):
            return list(mitab.read_mitab(lines, path))
    kinds = "PSI-MITAB, BioGRID tab3, a UniProt flat file or a table with its subunit column"
    raise InputError(path, f"is none of {kinds}")
