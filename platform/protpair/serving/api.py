"""The HTTP front end. It checks requests and passes them on, and never loads a model."""

import asyncio
import time
from collections.abc import Callable, Mapping
from functools import partial
from importlib.metadata import version
from typing import Any, TypeVar

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from ray import serve
from ray.exceptions import RayActorError
from ray.serve.exceptions import BackPressureError, DeploymentUnavailableError

from protpair.errors import InputError
from protpair.serving import checks, messages, pages
from protpair.serving.access import Access
from protpair.serving.replica import keep_to_loopback
from protpair.settings.schema import ServeSettings

Checked = TypeVar("Checked")
RETRY_SECONDS = 2
INLINE_BYTES = 20_000  # larger bodies are checked on a thread, to keep the event loop free
PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": messages.Problem, "description": description}
    for status, description in {
        401: "The API key is missing or wrong.",
        413: "The body is over its limit.",
        422: "The input is wrong, or over a limit; `detail` says which.",
        503: "Overloaded or starting; try again after Retry-After seconds.",
    }.items()
}


def _takes(schema: type[BaseModel] | None) -> dict[str, Any]:
    """Describes a body that the route reads itself, to check its size first."""
    content = {"text/plain": {"schema": {"type": "string"}}}
    if schema:
        content = {"application/json": {"schema": schema.model_json_schema()}}
    extra = {"requestBody": {"required": True, "content": content}}
    return {"responses": PROBLEMS, "openapi_extra": extra}


def _busy(reason: str) -> HTTPException:
    return HTTPException(503, reason, {"Retry-After": str(RETRY_SECONDS)})


@serve.ingress()
class Api:
    def __init__(
        self, models: Mapping[str, Any], settings: ServeSettings, access: Access, is_searched: bool
    ) -> None:
        keep_to_loopback()
        self.models, self.settings, self.access = models, settings, access
        self.is_searched = is_searched
        self._ready_until = 0.0

    def __serve_build_asgi_app__(self) -> FastAPI:
        app = FastAPI(title="protpair", version=version("protpair"), docs_url=None, redoc_url=None)
        pair_options = {"response_model": messages.PairAnswer, **_takes(messages.PairRequest)}
        protein_options = {
            "response_model": messages.ProteinAnswer,
            **_takes(messages.ProteinRequest),
        }
        app.post("/v1/ppi", **pair_options)(self.ppi)
        app.post("/v1/sip", **protein_options)(self.sip)
        app.post("/v1/sequences", **_takes(None))(self.sequences)
        app.get("/v1/models", responses=PROBLEMS)(self.cards)
        app.get("/healthz", responses={503: PROBLEMS[503]})(self.healthz)
        pages.add_pages(app)
        return app

    async def ppi(self, request: Request) -> Response:
        """Scores pairs of proteins: one row for each pair, in order."""
        return await self._predict("ppi", request, checks.pair_query)

    async def sip(self, request: Request) -> Response:
        """Scores each protein for self-interaction."""
        check = partial(checks.protein_query, is_searched=self.is_searched)
        return await self._predict("sip", request, check)

    async def sequences(self, request: Request) -> messages.Parsed:
        """Reads FASTA, or a table of id and sequence, as the commands do."""
        self._admit(request)
        return await self._checked(request, checks.parsed_file)

    async def cards(self, request: Request) -> messages.Models:
        """What each model was trained on and how it tested, and the limits on a request."""
        self._admit(request)
        cards = {task: await self._call(handle.card) for task, handle in self.models.items()}
        return messages.Models(**cards, limits=self.settings.limits)

    async def healthz(self) -> Response:
        """Answers 200 while every model has a running replica, however busy they are."""
        if time.monotonic() > self._ready_until:
            status = await asyncio.to_thread(serve.status)
            for task, handle in self.models.items():
                deployment = status.applications[handle.app_name].deployments[
                    handle.deployment_name
                ]
                if not deployment.replica_states.get("RUNNING"):
                    raise _busy(f"the {task} model has no running replica")
            self._ready_until = time.monotonic() + 1
        return JSONResponse({"status": "ok"})

    def _admit(self, request: Request) -> None:
        if refusal := self.access.refusal(request.headers, request.scope):
            raise HTTPException(*refusal, {"WWW-Authenticate": "Bearer"})

    async def _checked(
        self, request: Request, check: Callable[[bytes, ServeSettings], Checked]
    ) -> Checked:
        limit, body = self.settings.max_body_bytes, bytearray()
        too_large = HTTPException(413, f"the body is over the limit max_body_bytes, {limit:,}")
        if int(request.headers.get("content-length", 0)) > limit:
            raise too_large
        async for piece in request.stream():
            body += piece
            if len(body) > limit:
                raise too_large
        try:
            if len(body) <= INLINE_BYTES:
                return check(bytes(body), self.settings)
            return await asyncio.to_thread(check, bytes(body), self.settings)
        except InputError as error:
            raise HTTPException(422, str(error)) from None

    async def _predict(
        self, task: str, request: Request, check: Callable[[bytes, ServeSettings], messages.Query]
    ) -> Response:
        self._admit(request)
        if task not in self.models:
            raise HTTPException(404, f"this server was started without a {task} model")
        reply = await self._call(self.models[task], await self._checked(request, check))
        return Response(reply.body, reply.status, media_type="application/json")

    async def _call(self, method: Any, *arguments: Any) -> Any:
        # Predicting changes nothing, so a request whose replica died can simply go to another.
        for _ in range(2):
            try:
                return await method.remote(*arguments)
            except RayActorError:
                continue
            except BackPressureError:
                raise _busy("too many requests are waiting") from None
            except DeploymentUnavailableError:
                break
        raise _busy("the model is not available")
