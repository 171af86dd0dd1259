"""Puts the API together."""

from collections.abc import Sequence
from typing import Any

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from starlette.exceptions import HTTPException

from sayso.agent.errors import SaysoError
from sayso.api import calls, health, runs
from sayso.api.routing import problem
from sayso.api.watch import Watch
from sayso.bot.desk import Desk


def build_api(desk: Desk, origins: Sequence[str], lifespan: Any) -> FastAPI:
    api = FastAPI(title="Sayso", version="1", lifespan=lifespan, docs_url=None, redoc_url=None, redirect_slashes=False)
    api.state.desk, api.state.watch = desk, Watch(desk.runtime.store)
    api.add_exception_handler(HTTPException, problem)
    api.add_exception_handler(SaysoError, problem)
    api.include_router(health.routes)
    api.include_router(calls.routes)
    api.include_router(runs.routes)
    if origins:
        api.add_middleware(CORSMiddleware, allow_origins=origins, allow_methods=["GET", "POST"], allow_headers=["*"])
    return api
