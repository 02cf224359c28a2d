"""POSTs from one Anthropic client, with its default retries."""

import anthropic
from threads import URL, run

client = anthropic.Anthropic(api_key="dummy", base_url=URL)


def send(record: str) -> None:
    client.post("/records", body={"records": [{"id": record}]}, cast_to=object)


run(send, anthropic.APIStatusError)
