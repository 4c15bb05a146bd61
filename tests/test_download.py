import gzip
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from protpair import ProtpairError, download_string, download_swissprot
from support import run_cli

BODY = gzip.compress(os.urandom(20_000).hex().encode())
LINKS = "/protein.physical.links.v12.0/4932.protein.physical.links.v12.0.txt.gz"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        fault = self.server.faults.pop(0) if self.server.faults else None
        if fault == "absent":
            return self.send_error(404)
        body = {"page": b"<html>Busy</html>", "empty": b""}.get(fault, BODY)
        self.send_response(200)
        if fault != "silent cut":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body[:5000] if fault in ("cut", "silent cut") else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.requests, running.faults = [], []
        monkeypatch.setenv("PROTPAIR_CACHE", str(tmp_path))
        monkeypatch.setenv("PROTPAIR_STRING_MIRROR", f"http://127.0.0.1:{running.server_port}")
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield running
        running.shutdown()


def test_files_are_fetched_once(server):
    printed = run_cli("download", "string", "--organism", 4932, "--physical").stdout.splitlines()
    paths = download_string(4932, physical=True)
    assert printed == [str(path) for path in paths.values()]
    assert all(path.read_bytes() == BODY for path in paths.values())
    assert server.requests == [
        LINKS,
        "/protein.sequences.v12.0/4932.protein.sequences.v12.0.fa.gz",
        "/protein.info.v12.0/4932.protein.info.v12.0.txt.gz",
    ]


@pytest.mark.parametrize("fault", ["cut", "silent cut", "page", "empty", "absent"])
def test_a_broken_transfer_leaves_nothing(server, tmp_path, fault):
    server.faults = [fault] * 3
    with pytest.raises(ProtpairError, match=f"cannot download .*{LINKS}"):
        download_string(4932, physical=True)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_broken_transfer_is_tried_again(server):
    server.faults = ["cut"]
    assert download_string(4932)["links"].read_bytes() == BODY


def test_swissprot(server, tmp_path):
    path = download_swissprot(mirror=f"http://127.0.0.1:{server.server_port}/", out=tmp_path / "db")
    assert (path, path.read_bytes()) == (tmp_path / "db/uniprot_sprot.fasta.gz", BODY)
    assert server.requests == ["/uniprot_sprot.fasta.gz"]


def test_a_folder_serves_as_a_mirror(tmp_path):
    file = tmp_path / "4932.protein.links.v12.0.txt.gz"
    file.write_bytes(BODY)
    assert download_string(4932, "12", mirror=tmp_path, kinds=["links"]) == {"links": file}
    with pytest.raises(ProtpairError, match=r"has no 4932\.protein\.sequences"):
        download_string(4932, mirror=tmp_path)
