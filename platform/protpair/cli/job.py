"""Commands as Ray jobs."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from protpair.cli.runner import new_app, run


def _anchored(value: Any) -> Any:
    if isinstance(value, list):
        return [_anchored(item) for item in value]
    return value.absolute() if isinstance(value, Path) else value


def run_as_job(command: Callable[..., None]) -> None:
    """Inputs are found from the job's working folder, and results go where they outlive it."""

    @functools.wraps(command)
    def job(out: Path | None, **inputs: Any) -> None:
        from protpair.workflows.pipeline import leave_uploaded_folder

        inputs = {name: _anchored(value) for name, value in inputs.items()}
        leave_uploaded_folder()
        command(out=out, **inputs)

    app = new_app()
    app.command()(job)
    run(app)
