"""Cached downloads. A file enters the cache only when it has arrived whole."""

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path

import pooch

from protpair.errors import InputError, ProtpairError, quoted
from protpair.formats.text import open_text
from protpair.progress import log
from protpair.storage import PathLike, absolute, staged

STRING_URL = "https://stringdb-downloads.org/download"
TIMEOUT_SECONDS = 60
ATTEMPTS = 3


def cache_folder() -> Path:
    return absolute(os.environ.get("PROTPAIR_CACHE") or pooch.os_cache("protpair"))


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
    folder = absolute(out) if out else cache_folder() / "string"
    paths = {}
    for kind in kinds:
        stem = f"protein.{'physical.' * (physical and kind == 'links')}{kind}.v{version}"
        name = f"{int(organism)}.{stem}.{'fa' if kind == 'sequences' else 'txt'}.gz"
        if base.startswith(("http://", "https://")):
            paths[kind] = _fetch(f"{base.rstrip('/')}/{stem}/{name}", folder / name)
            continue
        paths[kind] = absolute(base) / name
        if not paths[kind].is_file():
            raise InputError(base, f"this mirror has no {name}")
        if out and not (folder / name).exists():
            with staged(folder / name) as draft:
                draft.write_bytes(paths[kind].read_bytes())
        paths[kind] = folder / name if out else paths[kind]
    return paths
