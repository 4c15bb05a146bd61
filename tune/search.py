#!/usr/bin/env python
"""A search for good settings, as a Ray job. It takes the options of `protpair tune`."""

from protpair.cli.job import run_as_job
from protpair.cli.tune import tune

if __name__ == "__main__":
    run_as_job(tune)
