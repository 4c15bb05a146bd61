#!/usr/bin/env python
"""Prepare, train, evaluate and register, as a Ray job. `--help` lists the options."""

from protpair.cli.pipeline import app
from protpair.cli.runner import run

if __name__ == "__main__":
    run(app)
