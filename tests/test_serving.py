"""The API on real Ray Serve."""

import http.client
import io
import json
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
import ray
import requests
from filelock import FileLock
from ray import serve

import protpair
from protpair import ProtpairError
from protpair.features.alphabet import STANDARD
from protpair.features.profiles.database import Database
from protpair.formats.sequences import read_sequences
from protpair.serving.access import Access
from protpair.serving.app import build
from protpair.serving.deployments import answer_each
from protpair.serving.messages import Query
from protpair.serving.scorers import PairScorer
from support import SERVED, run_cli, wait_until


@pytest.fixture(scope="module")
def proteins(network):
    catalogue = read_sequences(network[1])
    return dict(zip(["NA", "001", "<b>=1", "é", "x"], catalogue.sequences, strict=False))


def post(server, route, **body):
    return requests.post(f"{server.url}/v1/{route}", json=body, timeout=120)


def rows(response):
    assert response.status_code == 200, response.text
    return pd.DataFrame(response.json()["predictions"])


def replicas(name):
    deployment = serve.status().applications["protpair"].deployments[name]
    return deployment.replica_states.get("RUNNING", 0)


def new_proteins(seed, count, length=400):
    codes = np.random.default_rng(seed).choice(list(STANDARD.encode()), (count, length))
    return {str(at): bytes(row.tolist()).decode() for at, row in enumerate(codes)}


@contextmanager
def load_of(ask, clients):
    """Calls `ask(number)` from several threads while the block runs, and collects the results."""
    results, stop = [], threading.Event()

    def client(number):
        for turn in range(5000):
            if stop.is_set():
                return
            results.append(ask(number * 5000 + turn))

    with ThreadPoolExecutor(clients) as pool:
        running = [pool.submit(client, number) for number in range(clients)]
        try:
            yield results
        finally:
            stop.set()
    for future in running:
        future.result()


def test_http_the_command_line_and_python_give_the_same_rows(
    server, ppi_run, sip_run, proteins, tmp_path
):
    path = tmp_path / "in.fasta"
    path.write_text("".join(f">{name}\n{text}\n" for name, text in proteins.items()))
    for task, run in {"ppi": ppi_run, "sip": sip_run}.items():
        response = post(server, task, sequences=proteins)
        assert response.json()["model"]["version"] == run.metrics["version"]
        printed = run_cli("predict", "--model", run.folder, "--sequences", path).stdout
        by_cli = pd.read_csv(io.StringIO(printed), sep="\t", keep_default_na=False)
        for other in (by_cli, protpair.predict(run, proteins)):
            pd.testing.assert_frame_equal(rows(response), other, atol=1e-6, check_dtype=False)


def test_requests_that_share_a_batch_keep_their_own_ids_thresholds_and_faults(
    server, ppi_run, proteins
):
    first, *others = proteins.values()
    model = protpair.load(ppi_run)

    def ask(number):
        sequences = {"a": first, "b": "MK-L" if number % 5 == 4 else others[number % 5]}
        return sequences, post(
            server, "ppi", sequences=sequences, pairs=[["b", "a"]], threshold=number % 2
        )

    with ThreadPoolExecutor(10) as pool:
        for number, (sequences, response) in enumerate(pool.map(ask, range(100))):
            if number % 5 == 4:
                assert response.status_code == 422
                continue
            expected = model.predict(sequences, [("b", "a")], threshold=number % 2)
            pd.testing.assert_frame_equal(rows(response), expected, atol=1e-6, check_dtype=False)
    assert post(server, "ppi", sequences=proteins, pairs=[]).json()["predictions"] == []


def test_a_fault_inside_a_batch_fails_only_its_own_request_and_the_cache_is_bounded(
    ppi_run, proteins
):
    scorer = PairScorer(protpair.load(ppi_run), None, cached_proteins=3)
    good, bad = (
        Query(list(proteins), list(proteins.values()), None, np.array([[0, at]])) for at in (1, 99)
    )
    replies = answer_each(scorer, [good, bad, good])
    assert [reply.status for reply in replies] == [200, 500, 200]
    assert replies[0] == replies[2]
    scorer.take_counts()
    scorer.answer([good])
    assert scorer.take_counts() == {"predictions": 1, "cache_hits": 3, "cache_misses": 2}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("{", "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ('{"sequences": {"a": "MKL", "a": "MKV"}}', "'a' is there twice"),
        ('{"sequences": {"a": "MKL", "\\ud800": "MKV"}}', "unicode|printable"),
        ({"sequences": {"a": "MKL", "b": "MKV", "c": " "}}, "'c': the sequence is empty"),
        ({"sequences": {}}, "at least 1 item"),
        ({"sequences": {"a": 5}}, r"sequences\.a"),
        ({"sequences": {"a": "MKL"}, "pair": []}, "not permitted"),
        ({"sequences": {"a": "MKL"}}, "a pair needs two"),
        ({"sequences": {"a": "MKL"}, "pairs": [["a", "b"]]}, "1 id has no sequence"),
        ({"sequences": {"a": "ACGT" * 20, "b": "MKL"}}, "DNA"),
        ({"sequences": {"a" * 201: "MKL", "b": "MKV"}}, "at most 200"),
        ({"sequences": dict.fromkeys(map(str, range(501)), "MKL")}, "max_sequences is 500"),
        ({"sequences": dict.fromkeys(map(str, range(101)), "MKL")}, "max_pairs is 5,000"),
        ({"sequences": {"a": "MKL"}, "pairs": [["a", "a"]] * 5001}, "max_pairs is 5,000"),
        ({"sequences": {letter: letter * 90_000 for letter in "KLMPQ"}}, "max_residues is 400,000"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_bad_requests_name_the_cause(server, body, message):
    data = body if isinstance(body, str) else json.dumps(body)
    response = requests.post(f"{server.url}/v1/ppi", data=data)
    assert response.status_code == 422
    assert pd.Series([response.json()["detail"]]).str.contains(message).all(), response.text


def test_a_body_over_the_limit_is_refused_whether_or_not_its_size_is_declared(server):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)
    connection.request("POST", "/v1/ppi", b"{", {"Content-Length": str(10**9)})
    declared = connection.getresponse()
    assert (declared.status, b"max_body_bytes" in declared.read()) == (413, True)
    chunks = (b" " * 100_000 for _ in range(SERVED["max_body_bytes"] // 100_000 + 1))
    assert requests.post(f"{server.url}/v1/ppi", data=chunks).status_code == 413


def test_cards_and_documentation(server, ppi_run):
    models = requests.get(f"{server.url}/v1/models").json()
    assert models["ppi"]["registry"] == "models:/served/1"
    assert (
        models["ppi"]["test"]["by_seen"]["0"]["mae"]
        == ppi_run.metrics["test"]["by_seen"]["0"]["mae"]
    )
    assert (models["sip"]["profiles"], models["limits"]["max_pairs"]) == ("BLOSUM62", 5000)
    route = requests.get(f"{server.url}/openapi.json").json()["paths"]["/v1/ppi"]["post"]
    assert "pairs" in route["requestBody"]["content"]["application/json"]["schema"]["properties"]
    page = requests.get(f"{server.url}/docs").text
    assert "POST /v1/sip" in page and "listed_score" in page and "//" not in page


def test_access(monkeypatch):
    def status(access, host, **headers):
        return (access.refusal(headers, {"server": (host, 8000)}) or [200])[0]

    monkeypatch.delenv("PROTPAIR_API_KEY", raising=False)
    assert [
        status(Access.from_environment(False), h) for h in ("127.0.0.1", "::1", "192.0.2.1")
    ] == [200, 200, 403]
    assert status(Access.from_environment(True), "192.0.2.1") == 200
    with pytest.raises(ProtpairError, match="set PROTPAIR_API_KEY"):
        protpair.serve("model", host="0.0.0.0")
    monkeypatch.setenv("PROTPAIR_API_KEY", "secret")
    keyed = Access.from_environment(False)
    assert status(keyed, "127.0.0.1") == status(keyed, "192.0.2.1", authorization="Bearer x") == 401
    assert status(keyed, "192.0.2.1", **{"x-api-key": "secret"}) == 200


def test_replicas_rise_under_load_and_fall_after_it_and_overload_is_a_503(server):
    def ask(number):
        return post(server, "ppi", sequences=new_proteins(number, 2, 60_000))

    wait_until(lambda: replicas("ppi") == 1)
    with load_of(ask, 10) as responses:
        wait_until(lambda: replicas("ppi") == 2)
        assert replicas("sip") == 1
        assert requests.get(f"{server.url}/healthz").ok
    assert {response.status_code for response in responses} == {200}
    wait_until(lambda: replicas("ppi") == 1)

    bodies = [json.dumps({"sequences": new_proteins(number, 3, 99_000)}) for number in range(120)]
    with ThreadPoolExecutor(len(bodies)) as pool:
        flood = list(
            pool.map(lambda body: requests.post(f"{server.url}/v1/ppi", data=body), bodies)
        )
    assert {response.status_code for response in flood} == {200, 503}
    assert all(response.ok or response.headers["Retry-After"] == "2" for response in flood)


def test_a_killed_replica_is_replaced_and_no_answer_is_wrong(server, proteins):
    def model_processes():
        family = psutil.Process().children(recursive=True)
        return {
            p.pid
            for p in family
            if p.is_running() and "protpair:ppi" in p.name() + " ".join(p.cmdline())
        }

    wait_until(lambda: replicas("ppi") == len(model_processes()) == 1)
    expected, [victim] = post(server, "ppi", sequences=proteins).json(), model_processes()

    def ask(_):
        time.sleep(0.05)
        return post(server, "ppi", sequences=proteins)

    with load_of(ask, 2) as responses:
        wait_until(lambda: len(responses) > 10)
        os.kill(victim, signal.SIGKILL)
        before = len(responses)
        wait_until(lambda: len(responses) > before + 20 and responses[-1].ok)
    assert model_processes() - {victim}
    assert {response.status_code for response in responses} <= {200, 503}
    assert all(response.json() == expected for response in responses if response.ok)


def test_a_model_change_under_load_fails_no_request(server, ppi_run, proteins, tmp_path):
    other = protpair.load(ppi_run).bundle
    other.model.prior += 1
    server.register(other, tmp_path / "model")
    expected = {
        model.bundle.version: model.predict(proteins)["score"].tolist()
        for model in (protpair.load(ppi_run), protpair.load(other))
    }

    def ask(_):
        time.sleep(0.05)
        return post(server, "ppi", sequences=proteins)

    with load_of(ask, 2) as responses:
        wait_until(lambda: responses)
        server.deploy(champion=2)
        wait_until(lambda: responses[-1].json()["model"]["registry"] == "models:/served/2")
    versions = [response.json().get("model", {}).get("version") for response in responses]
    assert set(versions) == set(expected)
    for version, response in zip(versions, responses, strict=True):
        assert rows(response)["score"].tolist() == pytest.approx(expected[version], abs=1e-6)


def test_a_slow_search_blocks_neither_pairs_nor_health_checks(
    server, ppi_run, searching, proteins, tmp_path
):
    bundle, table, database = searching
    bundle.save(tmp_path / "model")
    models = {
        "ppi": str(ppi_run.folder),
        "sip": str(tmp_path / "model"),
        "max_searched_sequences": 2,
    }
    serve.run(build(SERVED | models), name="searching", route_prefix="/searching")
    app = SimpleNamespace(url=f"{server.url}/searching")
    # A search waits for this lock, as it would while another process formats the database.
    lock = FileLock(Database(database).formatted("mmseqs", None).with_suffix(".lock"))
    with ThreadPoolExecutor(1) as pool:
        with lock:
            slow = pool.submit(post, app, "sip", sequences={"new": table.sequence[0] + "WW"})
            for _ in range(30):
                assert post(app, "ppi", sequences=proteins).ok
                assert (
                    requests.get(f"{app.url}/healthz").ok
                    and requests.get(f"{app.url}/v1/models").ok
                )
                time.sleep(0.1)
            assert not slow.done()
        assert rows(slow.result())["note"].tolist() == [""]
    assert "max_searched_sequences is 2" in post(app, "sip", sequences=proteins).text
    serve.delete("searching")


def test_sequences_stay_out_of_the_logs(server):
    secret = "MSECRETSEQWENCEHERE"
    for text in (secret, secret + "-"):
        post(server, "ppi", sequences={"a": text, "b": "MKL"})
        post(server, "sip", sequences={"a": text})
    logs = Path(ray._private.worker._global_node.get_logs_dir_path())
    files = [path for path in logs.rglob("*") if path.is_file()]
    assert any("replica_protpair_ppi" in path.name for path in files)
    assert not [path for path in files if secret.encode() in path.read_bytes()]
