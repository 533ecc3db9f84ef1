"""The web application: the API and the pages, behind the guard and the audit log."""

import pkgutil
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib import import_module
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from emotide.errors import EmotideError
from emotide_hub.flags import overviews
from emotide_hub.store.hub import Hub
from emotide_hub.web import api, outcomes_api, pages, phone
from emotide_hub.web.access import Detour
from emotide_hub.web.auditor import Auditor
from emotide_hub.web.guard import Guard
from emotide_hub.web.outages import Outages
from emotide_hub.web.pages import rendering
from emotide_hub.web.refusals import refuse

_PAGES = [import_module(f"{pages.__name__}.{found.name}") for found in pkgutil.iter_modules(pages.__path__)]
# Each router says who may use it.
ROUTERS = [module.router for module in (api, outcomes_api, *_PAGES, phone) if hasattr(module, "router")]


def create_app(
    hub: Hub,
    broker_problem: Callable[[], str | None] = lambda: None,
    mail_problem: Callable[[], str | None] = lambda: None,
) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with overviews.kept_fresh(hub):
            yield

    # FastAPI's own documentation routes would be open to all, and load scripts from a CDN.
    app = FastAPI(title="emotide hub", version=version("emotide"), openapi_url=None, lifespan=lifespan)
    app.state.hub, app.state.broker_problem, app.state.mail_problem = hub, broker_problem, mail_problem
    for router in ROUTERS:
        app.include_router(router, include_in_schema=router.prefix == api.router.prefix)
    for kind in (EmotideError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, refuse)
    app.add_exception_handler(Detour, lambda request, detour: rendering.detour(request, str(detour)))
    app.add_middleware(Auditor, hub=hub)
    app.add_middleware(Outages, refuse=refuse)
    app.add_middleware(Guard)
    return app
