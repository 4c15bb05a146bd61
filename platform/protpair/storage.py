"""Files and folders that appear whole or not at all."""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from protpair.errors import InputError

PathLike = str | os.PathLike[str]


def absolute(path: PathLike) -> Path:
    """Ray's workers have another working folder, so they are only ever given absolute paths."""
    return Path(path).expanduser().absolute()


def cache_folder() -> Path:
    """Where downloads, formatted databases and features are kept. All of it may be deleted."""
    caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return absolute(os.environ.get("PROTPAIR_CACHE") or Path(caches) / "protpair")


def cached_file(folder: Path, sequence: str, suffix: str) -> Path:
    """Where a cache with one file for each sequence has this one's."""
    name = hashlib.sha256(sequence.encode()).hexdigest()[:32]
    return folder / name[:2] / f"{name}{suffix}"


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def staged(target: PathLike) -> Iterator[Path]:
    """A hidden path to build a file or folder at. It replaces `target` if the block succeeds."""
    target = absolute(target).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".partial-{secrets.token_hex(4)}-{target.name}")
    try:
        yield draft
        replaced = draft.with_name(f"{draft.name}.old")
        if draft.is_dir() and target.is_dir():
            target.rename(replaced)
        draft.replace(target)
        remove(replaced)
    finally:
        remove(draft)


def require_free(folder: Path, marker: str, overwrite: bool, advice: str = "") -> None:
    """Refuses a folder in use. Even `overwrite` only frees one of ours, which holds `marker`."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not (folder / marker).exists():
        raise InputError(folder, "exists and is not this command's output; choose another --out")
    if not overwrite:
        raise InputError(
            folder, f"already exists; choose another --out{advice} or pass --overwrite"
        )


def write_text(path: PathLike, text: str) -> None:
    with staged(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(path: PathLike, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def read_versioned(folder: Path, name: str, what: str, version: int) -> dict[str, Any]:
    """The JSON file that describes a stored folder, if this release can read its format."""
    try:
        content = json.loads((folder / name).read_text(encoding="utf-8"))
        is_newer = content["format_version"] > version
    except (FileNotFoundError, NotADirectoryError):
        cause = f"is not {what}: it has no {name}" if folder.exists() else "no such folder"
        raise InputError(folder, cause) from None
    except (ValueError, KeyError, TypeError):
        raise InputError(folder / name, f"is damaged, or does not describe {what}") from None
    if is_newer:
        cause = f"has format {content['format_version']} and this release reads up to {version}"
        raise InputError(folder, f"{cause}; upgrade protpair")
    return content
