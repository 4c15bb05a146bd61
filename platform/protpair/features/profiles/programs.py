"""Runs the outside search programs."""

import shutil
import subprocess
from pathlib import Path

from protpair.errors import ProtpairError


def require(program: str) -> None:
    if not shutil.which(program):
        debian, conda = ("mmseqs2", "mmseqs2") if program == "mmseqs" else ("ncbi-blast+", "blast")
        raise ProtpairError(
            f"this needs the program `{program}`, which is not on PATH; "
            f"install {debian} with apt, or {conda} with conda"
        )


def run(folder: Path, program: str, *arguments: object) -> None:
    """Runs in `folder`, and files are named relative to it: BLAST splits paths at spaces."""
    require(program)
    command = [program, *map(str, arguments)]
    result = subprocess.run(command, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL)
    if result.returncode:
        said = (result.stderr or result.stdout).decode(errors="replace").strip().splitlines()
        raise ProtpairError(
            f"{program} failed with status {result.returncode}: {' '.join(said[-2:])}"
        )
