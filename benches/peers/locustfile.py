"""One Locust user: a status poll, then the pause."""

from argparse import ArgumentParser

from locust import FastHttpUser, events, task


def add_pause(parser: ArgumentParser) -> None:
    parser.add_argument("--pause", type=float, default=0)


events.init_command_line_parser.add_listener(add_pause)  # type: ignore[no-untyped-call]


class Poller(FastHttpUser):
    def wait_time(self) -> float:
        options = self.environment.parsed_options
        return float(options.pause) if options else 0.0

    @task
    def poll(self) -> None:
        self.client.get("/jobs/1")
