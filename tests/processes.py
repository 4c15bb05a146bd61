"""Runs a command as a terminal would, and watches what it listens on and contacts."""

import contextlib
import ipaddress
import os
import signal

import psutil

from support import user_environment, wait_until

# Loaded by every Python process of the cluster: notes each address that one looks up or dials.
WATCHER = """
import os, sys
def note(event, args):
    if event == "socket.getaddrinfo" or (event == "socket.connect" and type(args[1]) is tuple):
        with open(os.environ["CONTACTS"], "a") as log:
            print(args[0] if event == "socket.getaddrinfo" else args[1][0], file=log)
sys.addaudithook(note)
"""


def is_loopback(host):
    if host in ("localhost", "None"):
        return True
    with contextlib.suppress(ValueError):
        address = ipaddress.ip_address(host)
        return (getattr(address, "ipv4_mapped", None) or address).is_loopback
    return False


def listening_hosts(processes):
    hosts = set()
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            hosts |= {c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"}
    return hosts


def is_gone(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@contextlib.contextmanager
def watched(command, folder, variables=(), **options):
    """Runs `command` as a terminal would, and checks afterwards that it contacted nothing."""
    (folder / "sitecustomize.py").write_text(WATCHER)
    contacts = folder / "contacts"
    contacts.touch()
    environment = user_environment(
        PYTHONPATH=str(folder), CONTACTS=str(contacts), **dict(variables)
    )
    # A test run started in the background ignores SIGINT, and children would inherit that.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    process = psutil.Popen(command, env=environment, start_new_session=True, text=True, **options)
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    assert not [host for host in set(contacts.read_text().split()) if not is_loopback(host)]


def interrupt(process):
    """Presses Ctrl-C once every listener has been seen to be on loopback; all must then end."""
    family = process.children(recursive=True)
    hosts = listening_hosts([process, *family])
    assert hosts and all(map(is_loopback, hosts)), hosts
    os.killpg(process.pid, signal.SIGINT)
    output = process.communicate(timeout=90)[1]
    wait_until(lambda: all(map(is_gone, family)), 30)
    return output
