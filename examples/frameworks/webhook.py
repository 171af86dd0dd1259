"""Receives Sayso's webhooks. Point SAYSO_WEBHOOK_URLS at it, and share SAYSO_WEBHOOK_SECRET."""

import os
from collections.abc import Awaitable, Callable

import uvicorn
from fastapi import FastAPI, HTTPException, Request
from standardwebhooks import Webhook, WebhookVerificationError

DECIDED = {"call.approved", "call.denied", "call.expired", "call.cancelled", "call.refused"}


async def on_decision(wake: Callable[[str], Awaitable[object]]) -> None:
    """Calls `wake` with the key of each call that is decided."""
    app = FastAPI()

    @app.post("/")
    async def receive(request: Request) -> None:
        try:
            event = Webhook(os.environ["SAYSO_WEBHOOK_SECRET"]).verify(await request.body(), dict(request.headers))
        except WebhookVerificationError:
            raise HTTPException(401) from None
        if event["type"] in DECIDED and event["data"]["key"]:
            await wake(event["data"]["key"])

    await uvicorn.Server(uvicorn.Config(app, port=int(os.environ["WEBHOOK_PORT"]), log_level="warning")).serve()
