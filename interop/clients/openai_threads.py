"""POSTs from one OpenAI client, with its default retries."""

import openai
from threads import URL, run

client = openai.OpenAI(api_key="dummy", base_url=URL)


def send(record: str) -> None:
    client.post("/records", body={"records": [{"id": record}]}, cast_to=object)


run(send, openai.APIStatusError)
