"""A small job service that shares no path, field or state name with simctl's provider."""

import time
import uuid
from datetime import UTC, datetime
from typing import Annotated

from fastapi import Depends, FastAPI, Header, HTTPException
from pydantic import BaseModel

TOKEN = "not-for-the-results"
RUNS_FOR = 0.5


def authenticate(authorization: Annotated[str, Header()] = "") -> None:
    if authorization != f"Bearer {TOKEN}":
        raise HTTPException(401)


class Export(BaseModel):
    name: str


class Parcel(BaseModel):
    number: str


app = FastAPI(dependencies=[Depends(authenticate)])
started: dict[str, float] = {}
parcels: list[str] = []


@app.post("/api/v1/exports", status_code=201)
async def create(export: Export) -> dict[str, object]:
    key = str(uuid.uuid4())
    started[key] = time.time()
    return {"name": export.name, "links": {"self": f"/api/v1/tasks/{key}"}}


@app.get("/api/v1/tasks/{key}")
async def status(key: str) -> dict[str, object]:
    is_done = time.time() >= started[key] + RUNS_FOR
    changed = datetime.fromtimestamp(started[key] + RUNS_FOR * is_done, UTC)
    return {"export": {"phase": "done" if is_done else "working", "changed": changed}}


@app.post("/api/v1/parcels")
async def register(batch: list[Parcel]) -> dict[str, object]:
    """Refuses the first of each batch."""
    parcels.extend(parcel.number for parcel in batch[1:])
    return {"errors": [{"number": batch[0].number, "error": {"code": 17}}]}
