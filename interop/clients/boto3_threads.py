"""Kinesis's PutRecords, from one boto3 client in standard mode."""

import os

import boto3  # type: ignore[import-untyped]
from botocore.config import Config  # type: ignore[import-untyped]
from botocore.exceptions import ClientError  # type: ignore[import-untyped]
from threads import URL, run

os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    BOTO_CONFIG=os.devnull,
)
kinesis = boto3.client(
    "kinesis",
    endpoint_url=URL,
    region_name="us-east-1",
    aws_access_key_id="dummy",
    aws_secret_access_key="dummy",
    config=Config(retries={"mode": "standard"}, proxies={}),
)


def send(record: str) -> None:
    kinesis.put_records(StreamName="records", Records=[{"PartitionKey": record, "Data": b"x"}])


run(send, ClientError)
