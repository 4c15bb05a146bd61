"""Homo-oligomers in UniProt's subunit text, from a table or a flat file."""

import io
import re
from collections.abc import Iterable, Iterator

from protpair.errors import InputError
from protpair.formats.evidence.finding import Finding, Strength
from protpair.formats.text import named_rows

SUBUNIT_COLUMNS = ("Subunit structure", "Subunit structure [CC]", "cc_subunit", "subunit")

_TERM = re.compile(
    r"\bhomo-? ?(?:di|tri|tetra|penta|hexa|hepta|octa|nona|\w*deca|oligo|multi|\d+-?)?mer\w*"
    r"|\bhomo(?:-? (?=and|or)|-?/)"
    r"|\bself[- ]?(?:associat|interact|assembl|oligomeri|dimeri)\w*"
    r"|\b(?:with|to|binds) itself\b|^homopolymer|\bhomo(?:philic|typic (?:di|oligo)mer)"
)
_DENIAL = re.compile(r"\b(?:not|cannot|no|never|neither|nor|unable|fails?|incapable|rather than)\b")
_DOUBT = re.compile(
    r"\b(?:may|might|could|probabl[ey]|likely|possibl[ey]|potential|putative|seems?|appears?"
    r"|predicted|thought|by similarity)\b"
)
# The words that may come before the term if it is said of this protein and not of a partner.
_OWN = re.compile(
    r"(?:(?:can|also|it|is|are|a|an|the|as|and|or|and/or|both|either|into|in|to|able|mainly|mostly"
    r"|predominantly|primarily|forms?|exists?|occurs?|acts?|functions?|assembles?|found|present"
    r"|active|enzyme|protein|solution|stable|functional|soluble|parallel|antiparallel"
    r"|(?:non-?)?covalent|\w+-(?:linked|shaped)|(?:head|tail)-to-\w+"
    r"|monomer\w*|hetero\w*|binds [dr]na)\W+)*"
    r"(?:(?:interacts|associates|binds|dimerizes|oligomerizes) (?:directly |\(.*\) )?$)?"
)
_BARE_OLIGOMER = re.compile(
    r"^(?:forms? (?:an? )?)?(?:di|tri|tetra|hexa|octa|oligo|multi)mer\w*(?: \(.*\))?$"
)


def _clause_strength(clause: str) -> Strength | None:
    term = _TERM.search(clause)
    if not term:
        return "weak" if _BARE_OLIGOMER.search(clause) else None
    before = clause[: term.start()]
    if _DENIAL.search(before.replace("not only", "")):
        return None
    doubted = _DOUBT.search(before) or re.search(r"\((?:by similarity|probable|potential)", clause)
    lead = re.split(r"\band (?=(?:can |also )*(?:forms?|exists?) )", before)[-1]
    is_own = _OWN.fullmatch(lead) and not _DENIAL.search(clause[term.end() :].split(",")[0])
    return "homo_oligomer" if is_own and not doubted else "weak"


def subunit_strength(text: str) -> Strength | None:
    """Whether the text calls the protein a homo-oligomer, only hints at it, or does neither."""
    found = set()
    for comment in text.lower().split("subunit:"):
        codes = set(re.findall(r"eco:(\d+)", comment))
        is_inferred = bool(codes) and not codes & {"0000269", "0000303", "0000244", "0007744"}
        prose = re.sub(r"\{.*?\}|^\s*\[.*?\]:|\(pubmed:[^)]*\)", "", comment)
        for sentence in re.split(r"\.(?:\s|$)", prose):
            is_inferred_here = is_inferred or sentence.rstrip().endswith("(by similarity)")
            for clause in re.split(r";|,? \bbut\b", sentence):
                strength = _clause_strength(clause.strip())
                found.add("weak" if strength and is_inferred_here else strength)
    return "homo_oligomer" if "homo_oligomer" in found else "weak" if "weak" in found else None


def read_subunit_table(lines: Iterable[str], source: object) -> Iterator[Finding]:
    columns = [("Entry", "accession", "id"), SUBUNIT_COLUMNS]
    for _, (accession, text) in named_rows(lines, source, columns):
        if strength := subunit_strength(text):
            yield Finding((accession,), strength)


def read_flat_file(lines: Iterable[str], source: object) -> Iterator[Finding]:
    from Bio import SwissProt

    entry: list[str] = []
    for number, line in enumerate(lines, 1):
        entry += [line] * bool(entry or line.startswith("ID   "))
        if not line.startswith("//"):
            continue
        # Only these lines are parsed, as the syntax of the others changes between releases.
        kept = "".join(text for text in entry if text.startswith(("ID", "AC", "CC", "//")))
        entry = []
        try:
            record = SwissProt.read(io.StringIO(kept))
        except ValueError as error:
            raise InputError(
                source, f"the entry that ends here is damaged: {error}", number
            ) from None
        text = " ".join(comment for comment in record.comments if comment.startswith("SUBUNIT"))
        if strength := subunit_strength(text):
            yield Finding((*record.accessions[:1], record.entry_name), strength)
    if entry:
        raise InputError(source, "is cut off: its last entry has no closing //")
