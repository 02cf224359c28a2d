"""Makes argv[2] ordinary calls with the SDK that argv[1] names, and prints what each returned."""

import os
import sys
from collections.abc import Callable

from threads import URL

Call = Callable[[int], object]


def with_openai() -> Call:
    import openai

    chat = openai.OpenAI(api_key="dummy", base_url=f"{URL}/v1").chat.completions

    def call(number: int) -> str:
        chunks = chat.create(model="m", messages=[{"role": "user", "content": f"{number}"}], stream=True)
        return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)

    return call


def with_anthropic() -> Call:
    import anthropic

    messages = anthropic.Anthropic(api_key="dummy", base_url=URL).messages
    return lambda number: messages.create(
        model="m", max_tokens=9, messages=[{"role": "user", "content": f"{number}"}]
    ).id


def with_stripe() -> Call:
    import stripe

    stripe.api_key, stripe.api_base = "dummy", URL
    return lambda number: stripe.Customer.create(name=f"{number}").id


def with_boto3() -> Call:
    import boto3  # type: ignore[import-untyped]
    from botocore.config import Config  # type: ignore[import-untyped]

    os.environ.update(
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        BOTO_CONFIG=os.devnull,
    )
    queues = boto3.client(
        "sqs",
        endpoint_url=URL,
        region_name="us-east-1",
        aws_access_key_id="dummy",
        aws_secret_access_key="dummy",
        # With the default three, its random waits would now and then all fall inside the limit's.
        config=Config(retries={"mode": "standard", "max_attempts": 9}, proxies={}),
    )
    return lambda number: queues.send_message(QueueUrl=f"{URL}/1/q", MessageBody=f"{number}")["MessageId"]


def with_github() -> Call:
    import github

    hub = github.Github(base_url=URL, auth=github.Auth.Token("dummy"))
    return lambda number: hub.get_user().create_repo(f"repo-{number}").name


SDKS = {
    "openai": with_openai,
    "anthropic": with_anthropic,
    "stripe": with_stripe,
    "boto3": with_boto3,
    "github": with_github,
}
call = SDKS[sys.argv[1]]()
for number in range(int(sys.argv[2])):
    print("got:", call(number))
