"""Chooses the source of profiles: for new data from the settings, for a model from its bundle."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from protpair.errors import ProtpairError
from protpair.features.profiles.base import ProfileSource
from protpair.features.profiles.database import Database
from protpair.features.profiles.matrices import MatrixFolder
from protpair.features.profiles.searches import SEARCHES, Mmseqs, PsiBlast
from protpair.formats.catalogue import Catalogue
from protpair.settings.schema import SipDataSettings
from protpair.storage import PathLike

NAMES = {
    "blosum": "BLOSUM62",
    "psiblast": "PSI-BLAST",
    "matrices": "PSI-BLAST",
    "mmseqs": "MMseqs2",
}


def source_for_data(
    settings: SipDataSettings,
    catalogue: Catalogue,
    database: PathLike | None,
    matrices: PathLike | None,
) -> ProfileSource:
    if database and matrices:
        raise ProtpairError("give --database or --matrices, not both")
    if matrices:
        return MatrixFolder(matrices, catalogue)
    if not database:
        return ProfileSource()
    if settings.search == "psiblast":
        return PsiBlast(Database(database), settings.iterations or 3, settings.evalue)
    iterations = settings.iterations or 2
    return Mmseqs(Database(database), iterations, settings.evalue, sensitivity=settings.sensitivity)


def source_for_model(
    trained_on: Mapping[str, Any],
    catalogue: Catalogue,
    database: PathLike | None,
    matrices: PathLike | None,
) -> ProfileSource:
    """A source of the kind of profile that the model was trained on, or an error."""
    kind = trained_on["kind"]
    preface = f"this model was trained on {NAMES[kind]} profiles"
    if matrices and NAMES[kind] != "PSI-BLAST":
        raise ProtpairError(f"{preface}, so it cannot use PSI-BLAST's --matrices")
    if matrices:
        return MatrixFolder(matrices, catalogue)
    if kind == "blosum":
        if database:
            raise ProtpairError(f"{preface}, so it cannot use a --database")
        return ProfileSource()
    if kind == "matrices":
        if not database:
            raise ProtpairError(f"{preface} from files; give --matrices, or a --database to search")
        return source_for_data(SipDataSettings(search="psiblast"), catalogue, database, None)
    used = Path(trained_on["database"]["path"])
    database = database or os.environ.get("PROTPAIR_DATABASE")
    if not database and not any(used.parent.glob(f"{used.name}*")):
        raise ProtpairError(f"{preface} searched in {used}, which is not here; give --database")
    return SEARCHES[kind](Database(database or used), **trained_on["options"])
