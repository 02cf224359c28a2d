"""A small job service that shares no path, field or state name with simctl's provider."""

import socket
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from threading import Thread
from typing import Annotated

import uvicorn
from fastapi import Depends, FastAPI, Header, HTTPException
from pydantic import BaseModel

TOKEN = "not-for-the-results"
RUNS_FOR = 0.5


def authenticate(authorization: Annotated[str, Header()] = "") -> None:
    if authorization != f"Bearer {TOKEN}":
        raise HTTPException(401)


class Export(BaseModel):
    name: str
    seconds: float = RUNS_FOR


class Parcel(BaseModel):
    number: str


app = FastAPI(dependencies=[Depends(authenticate)])
started: dict[str, float] = {}
lengths: dict[str, float] = {}
parcels: list[str] = []


@app.post("/api/v1/exports", status_code=201)
async def create(export: Export) -> dict[str, object]:
    key = str(uuid.uuid4())
    started[key] = time.time()
    lengths[key] = export.seconds
    return {"name": export.name, "links": {"self": f"/api/v1/tasks/{key}"}}


@app.get("/api/v1/tasks/{key}")
async def status(key: str) -> dict[str, object]:
    is_done = time.time() >= started[key] + lengths[key]
    changed = datetime.fromtimestamp(started[key] + lengths[key] * is_done, UTC)
    return {"export": {"phase": "done" if is_done else "working", "changed": changed}}


@app.post("/api/v1/parcels")
async def register(batch: list[Parcel]) -> dict[str, object]:
    """Refuses the first of each batch."""
    parcels.extend(parcel.number for parcel in batch[1:])
    return {"errors": [{"number": batch[0].number, "error": {"code": 17}}]}


@contextmanager
def running() -> Iterator[int]:
    """Serves on loopback, and gives the port."""
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join()
