"""What long work tells the user. The command line shows it on standard error."""

import logging

log = logging.getLogger("protpair")


def show_progress() -> None:
    """Sends protpair's messages to standard error."""
    if not log.handlers:
        log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
