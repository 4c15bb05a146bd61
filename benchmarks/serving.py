"""The API beside a no-op app of the same shape, and beside the baseline network. Needs wrk."""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import requests
import torch
from fastapi import FastAPI, Request, Response
from ray import serve

import machine
from baseline import BaselineNetwork, pad
from protpair import cluster
from protpair.features.alphabet import tokenise
from protpair.formats.sequences import read_sequences
from protpair.serving.app import application, deployment_options, load_models
from protpair.settings.schema import ServeSettings

URL = "http://127.0.0.1:8765"
BASELINE_PAIRS = 512


@serve.ingress()
class Forwarder:
    """Like the front end, it takes the body and awaits a second deployment."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def __serve_build_asgi_app__(self) -> FastAPI:
        app = FastAPI()
        app.post("/v1/ppi")(self.forward)
        return app

    async def forward(self, request: Request) -> Response:
        return Response(await self.model.remote(await request.body()))


class NoOp:
    async def __call__(self, body: bytes) -> bytes:
        return b"{}"


class Baseline:
    """Runs the whole network on each pair, in batches."""

    def __init__(self, threads: int) -> None:
        self.network, self.threads = BaselineNetwork().eval(), threads

    async def __call__(self, body: bytes) -> bytes:
        torch.set_num_threads(self.threads)
        request, votes = json.loads(body), []
        for start in range(0, len(request["pairs"]), 128):
            sides = zip(*request["pairs"][start : start + 128], strict=True)
            tokens = [
                pad([tokenise(request["sequences"][name]) for name in side]) for side in sides
            ]
            with torch.inference_mode():
                votes += self.network(*tokens).argmax(dim=1).sum(dim=1).tolist()
        return json.dumps(votes).encode()


def requests_a_second(route: str, script: Path, connections: int) -> float:
    command = ["wrk", "-t1", f"-c{connections}", "-d5s", "-s", str(script), f"{URL}/{route}/v1/ppi"]
    output = subprocess.check_output(command, text=True)
    if "Non-2xx" in output or "Socket errors" in output:
        raise SystemExit(output)
    return float(re.findall(r"Requests/sec:\s*(\S+)", output)[0])


def seconds(route: str, sequences: list[str], pairs: int) -> float:
    chosen = np.random.default_rng(0).integers(len(sequences), size=(pairs, 2)).astype(str)
    body = json.dumps({"sequences": dict(enumerate(sequences)), "pairs": chosen.tolist()})
    start = time.perf_counter()
    requests.post(f"{URL}/{route}/v1/ppi", data=body).raise_for_status()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    threads = machine.threads()
    settings = ServeSettings(
        ppi=parser.parse_args().model, max_replicas=1, replica_cpus=0, threads=threads
    )
    yeast = read_sequences(machine.yeast_sequences()).sequences
    sequences = [yeast[at] for at in np.random.default_rng(0).permutation(len(yeast))]
    front, model = deployment_options(settings)
    with cluster.connect(), tempfile.TemporaryDirectory() as scratch:
        serve.start(
            http_options={"host": "127.0.0.1", "port": 8765}, logging_config=front["logging_config"]
        )
        apps = {"ours": application(load_models(settings), settings)}
        for name, kind, arguments in (("noop", NoOp, ()), ("baseline", Baseline, (threads,))):
            back = serve.deployment(kind, **model | {"health_check_period_s": 600}).bind(*arguments)
            apps[name] = serve.deployment(Forwarder, **front).bind(back)
        for name, app in apps.items():
            serve.run(app, name=name, route_prefix=f"/{name}")

        body = json.dumps(
            {"sequences": {"a": sequences[-1], "b": sequences[-2]}, "pairs": [["a", "b"]]}
        )
        script = Path(scratch, "post.lua")
        script.write_text(f"wrk.method = 'POST'\nwrk.body = '{body}'\n")
        print(machine.describe())
        for connections in (32, 1):
            rounds = [
                [requests_a_second(name, script, connections) for name in ("ours", "noop")]
                for _ in range(3)
            ]
            ours, noop = map(statistics.median, zip(*rounds, strict=True))
            print(
                f"{connections} connection(s): {ours:.0f} requests/s;",
                f"no-op {noop:.0f}; {ours / noop:.0%}",
            )

        ours = statistics.median(
            seconds("ours", sequences[at : at + 1000], 10_000) for at in (0, 1000, 2000)
        )
        seconds("baseline", sequences[:1000], 128)
        theirs = seconds("baseline", sequences[:1000], BASELINE_PAIRS) * 10_000 / BASELINE_PAIRS
        print(f"10,000 pairs among 1,000 new proteins: {ours:.2f} s")
        print(
            f"baseline, extrapolated from {BASELINE_PAIRS} pairs: {theirs:.0f} s;",
            f"{theirs / ours:.0f}×",
        )


if __name__ == "__main__":
    main()
