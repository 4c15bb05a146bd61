from typing import Literal, NamedTuple

Strength = Literal["small_scale", "high_throughput", "homo_oligomer", "weak"]


class Finding(NamedTuple):
    """One report that a protein interacts with itself."""

    names: tuple[str, ...]  # accessions of the protein, the most telling first
    strength: Strength
    publication: str = ""  # a PubMed id where there is one
    method: str = ""
    database: str = ""
