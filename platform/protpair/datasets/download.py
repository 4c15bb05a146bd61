"""Cached downloads. A file enters the cache only when it has arrived whole."""

import logging
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

import pooch

from protpair.errors import InputError, ProtpairError, quoted
from protpair.formats.text import open_text
from protpair.progress import log
from protpair.storage import PathLike, absolute, cache_folder, staged

STRING_URL = "https://stringdb-downloads.org/download"
SWISSPROT_URL = (
    "https://ftp.uniprot.org/pub/databases/uniprot/current_release/knowledgebase/complete"
)
TIMEOUT_SECONDS = 60
ATTEMPTS = 3


def _fetch(url: str, target: Path) -> Path:
    import requests

    if target.exists():
        return target
    pooch.get_logger().setLevel(logging.WARNING)
    for _ in range(ATTEMPTS):
        log.info("Downloading %s", url)
        try:
            with staged(target) as draft:
                pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS, chunk_size=2**20)(url, draft, None)
                with open_text(draft) as stream:  # gzip's checksum shows that all of it came
                    while stream.read(2**24):
                        pass
                if not draft.stat().st_size:
                    raise InputError(url, "is empty")
            return target
        except requests.HTTPError as error:
            cause = f"the server answered {error.response.status_code} {error.response.reason}"
            if error.response.status_code < 500:
                break
        except requests.RequestException as error:
            cause = f"the connection failed ({type(error).__name__})"
        except InputError:
            cause = "what arrived is cut off or is not a gzip file"
    raise ProtpairError(f"cannot download {url}: {cause}")


def _obtain(base: str, route: str, out: PathLike | None, shelf: str) -> Path:
    """The file at `route` under a base URL, or the file of that name in a mirror folder."""
    name = Path(route).name
    target = (absolute(out) if out else cache_folder() / shelf) / name
    if base.startswith(("http://", "https://")):
        return _fetch(f"{base.rstrip('/')}/{route}", target)
    mirrored = absolute(base) / name
    if not mirrored.is_file():
        raise InputError(base, f"this mirror has no {name}")
    if out and not target.exists():
        with staged(target) as draft:
            shutil.copyfile(mirrored, draft)
    return target if out else mirrored


def download_string(
    organism: int,
    version: str = "12.0",
    physical: bool = False,
    *,
    out: PathLike | None = None,
    mirror: PathLike | None = None,
    kinds: Sequence[str] = ("links", "sequences", "info"),
) -> dict[str, Path]:
    """The paths of STRING's files for an NCBI taxon, downloaded into `out` or the cache.

    `mirror` (or PROTPAIR_STRING_MIRROR) is another base URL, or a folder of files under STRING's
    own names.
    """
    if not re.fullmatch(r"\d+(\.\d+)?[a-z]?", version):
        raise ProtpairError(f"{quoted(version)} is not a STRING version such as 12.0")
    version += ".0" * version.isdigit()
    base = str(mirror or os.environ.get("PROTPAIR_STRING_MIRROR") or STRING_URL)
    paths = {}
    for kind in kinds:
        stem = f"protein.{'physical.' * (physical and kind == 'links')}{kind}.v{version}"
        name = f"{int(organism)}.{stem}.{'fa' if kind == 'sequences' else 'txt'}.gz"
        paths[kind] = _obtain(base, f"{stem}/{name}", out, "string")
    return paths


def download_swissprot(*, out: PathLike | None = None, mirror: PathLike | None = None) -> Path:
    """The path of Swiss-Prot as FASTA. A cached release stays until it is deleted.

    `mirror` (or PROTPAIR_SWISSPROT_MIRROR) is a URL or a folder that holds uniprot_sprot.fasta.gz.
    """
    base = str(mirror or os.environ.get("PROTPAIR_SWISSPROT_MIRROR") or SWISSPROT_URL)
    return _obtain(base, "uniprot_sprot.fasta.gz", out, "swissprot")
