"""Every HTTP interface as one ASGI application."""

from collections.abc import Awaitable, Callable
from importlib.metadata import version

import jinja2
from fastapi import FastAPI, Response
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.staticfiles import StaticFiles
from mcp.server.transport_security import TransportSecuritySettings
from prometheus_client import CONTENT_TYPE_LATEST, Metric
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from drpixel.service import chat_api, paper_search_api, routes
from drpixel.service.access_control import AccessControl
from drpixel.service.backend import Backend
from drpixel.service.http_errors import HANDLERS
from drpixel.service.listening import NO_TELEMETRY, WEB
from drpixel.service.mcp_tools import mcp_server
from drpixel.service.metrics import Metrics, Timed, exposition
from drpixel.service.schemas import MAX_BODY_BYTES, Problem


def gateway(
    backend: Backend,
    key_digest: bytes | None,
    metrics: Metrics,
    all_metrics: Callable[[], Awaitable[list[list[Metric]]]],
) -> FastAPI:
    tools = mcp_server(backend)
    mcp = tools.streamable_http_app(
        stateless_http=True,  # any gateway can take any request
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),  # AccessControl does that
    )
    app = FastAPI(
        title="drpixel",
        version=version("drpixel"),
        summary="Search PDF pages as images, and have questions researched in them.",
        docs_url=None,  # these two load their scripts from a CDN
        redoc_url=None,
        lifespan=lambda _: tools.session_manager.run(),
        exception_handlers=HANDLERS,
        responses={"default": {"model": Problem}},
        strict_content_type=False,  # AccessControl refuses the cross-site requests that this is meant to stop
        telemetry=NO_TELEMETRY,
    )
    # The FastAPI that vLLM pins would pass over its own max_body_size in silence.
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
    app.state.backend = backend
    for module in (routes, paper_search_api, chat_api):
        app.include_router(module.router)
    app.router.routes += mcp.routes
    app.mount("/static", StaticFiles(directory=WEB))
    app.add_middleware(AccessControl, digest=key_digest)
    app.add_middleware(Timed, metrics=metrics)

    @app.get("/metrics", tags=["Operations"], response_class=Response)
    async def prometheus() -> Response:
        """Latency, searches, tokens and errors of all gateways, for Prometheus."""
        return Response(exposition(await all_metrics()), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def home() -> Response:
        return FileResponse(WEB / "index.html")

    @app.get("/docs", include_in_schema=False)
    def docs() -> Response:
        template = jinja2.Template((WEB.parent / "docs.html.jinja").read_text("utf-8"), autoescape=True)
        return HTMLResponse(template.render(app.openapi()))

    return app
