"""The benchmark's models in SimPy, bare: each prints only how much work it did."""

import random
import sys
from collections import deque
from collections.abc import Generator

import simpy

Process = Generator[simpy.Event, object, None]


def pollers(clients: int, seconds: float) -> int:
    world, requests = simpy.Environment(), 0

    def poller() -> Process:
        nonlocal requests
        yield world.timeout(random.random())
        while True:
            requests += 1
            yield world.timeout(random.uniform(0.010, 0.030))
            yield world.timeout(1.0)

    for _ in range(clients):
        world.process(poller())
    world.run(until=seconds)
    return requests


def ingest(seconds: float) -> int:
    world, accepted, next_send = simpy.Environment(), 0, 0.0
    waiting: deque[int] = deque()
    sleepers: deque[simpy.Event] = deque()

    def enqueue(attempts: int) -> None:
        waiting.append(attempts)
        if sleepers and len(waiting) >= 30:
            sleepers.popleft().succeed()

    def arrivals() -> Process:
        while True:
            yield world.timeout(random.expovariate(1000))
            enqueue(0)

    def retry(attempts: int) -> Process:
        yield world.timeout(random.uniform(0, min(60, 2 ** (attempts - 1))))
        enqueue(attempts)

    def worker() -> Process:
        nonlocal accepted, next_send
        while True:
            while len(waiting) < 30:
                sleepers.append(world.event())
                yield sleepers[-1]
            batch = [waiting.popleft() for _ in range(30)]
            slot = max(world.now, next_send)
            next_send = slot + 1 / 40
            yield world.timeout(slot - world.now + 0.020)
            for attempts in batch:
                if random.random() < 0.05:
                    world.process(retry(attempts + 1))
                else:
                    accepted += 1

    world.process(arrivals())
    for _ in range(4):
        world.process(worker())
    world.run(until=seconds)
    return accepted


def watch(resources: int, seconds: float) -> int:
    world, polls, turn = simpy.Environment(), 0, 0
    versions, copies = [0] * resources, [0] * resources

    def changes() -> Process:
        while True:
            yield world.timeout(random.expovariate(resources / 86_400))
            versions[random.randrange(resources)] += 1

    def worker() -> Process:
        nonlocal polls, turn
        while True:
            resource, due = turn % resources, turn * 3600 / resources
            turn += 1
            yield world.timeout(max(0.0, due - world.now))
            yield world.timeout(0.020)
            copies[resource] = versions[resource]
            polls += 1

    world.process(changes())
    for _ in range(16):
        world.process(worker())
    world.run(until=seconds)
    return polls


if __name__ == "__main__":
    random.seed(1)
    model, length = sys.argv[1], float(sys.argv[2])
    if model == "ingest":
        print(ingest(length))
    else:
        print(pollers(10_000, length) if model == "pollers" else watch(1_000_000, length))
