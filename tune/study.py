#!/usr/bin/env python
"""An experiment of the papers, as a Ray job. It takes the options of `protpair study`."""

from protpair.cli.job import run_as_job
from protpair.cli.study import study

if __name__ == "__main__":
    run_as_job(study)
