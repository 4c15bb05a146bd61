from typing import Annotated

from typer import Option

import protpair
from protpair.cli import options


def serve(
    ppi: Annotated[str | None, Option(metavar="M", help="The model of pairs.")] = None,
    sip: Annotated[str | None, Option(metavar="M", help="The self-interaction model.")] = None,
    host: Annotated[str, Option(help="Other than loopback needs PROTPAIR_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535)] = 8000,
    behind_gateway: Annotated[
        bool, Option("--behind-gateway", help="A gateway checks callers, so no key is needed.")
    ] = False,
    database: options.Database = None,
    metrics_port: Annotated[
        int | None, Option(min=1, max=65535, help="Where a private cluster serves Prometheus.")
    ] = None,
    config: options.Config = None,
    assignments: options.Assignments = None,
    address: options.Address = None,
) -> None:
    """Serve models over HTTP, with a web page, until Ctrl-C. SIGHUP loads the models again."""
    chosen = options.choices(None, config, assignments)
    protpair.serve(
        ppi,
        sip,
        host=host,
        port=port,
        behind_gateway=behind_gateway,
        database=database,
        metrics_port=metrics_port,
        config=chosen.config,
        settings=chosen.overrides,
        address=address,
    )
