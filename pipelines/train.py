#!/usr/bin/env python
"""Prepare, train, evaluate and register, as a Ray job. `--help` lists the options."""

from protpair.cli.job import run_as_job
from protpair.cli.pipeline import pipeline

if __name__ == "__main__":
    run_as_job(pipeline)
