"""Train a linear policy by augmented random search, with the episodes dealt out among servers.

All chance comes from the seed, so any number of servers gives the same policy.
"""

import argparse
import json
import random
import socket
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from xmlrpc.client import ServerProxy

ROUNDS, DIRECTIONS, KEPT, NOISE, RATE = 30, 16, 8, 0.2, 0.2
WEIGHTS, TESTS, PATIENCE_S = 4, 64, 60

Vector = list[float]


def connect(address: str) -> ServerProxy:
    """A server has an address as soon as it starts, which is before it listens."""
    host, _, port = address.rpartition(":")
    limit = time.monotonic() + PATIENCE_S
    while True:
        try:
            socket.create_connection((host, int(port)), PATIENCE_S).close()
            return ServerProxy(f"http://{address}")
        except OSError as error:
            if time.monotonic() > limit:
                raise SystemExit(f"no server at {address}: {error}") from error
            time.sleep(0.1)


def scores(servers: list[ServerProxy], trials: list[tuple[Vector, int]]) -> list[int]:
    """A trial is a policy and an episode's seed. Each server gets an equal share."""
    cuts = [len(trials) * n // len(servers) for n in range(len(servers) + 1)]
    shares = [trials[first:last] for first, last in pairwise(cuts)]
    with ThreadPoolExecutor(len(servers)) as threads:
        answers = threads.map(lambda server, share: server.score(share), servers, shares)
        return [score for answer in answers for score in answer]


def moved(policy: Vector, direction: Vector, distance: float) -> Vector:
    return [weight + distance * part for weight, part in zip(policy, direction, strict=True)]


def improved(policy: Vector, servers: list[ServerProxy], chance: random.Random) -> Vector:
    """Tries random directions both ways, and follows the best by how much the two ways differ."""
    directions = [[chance.gauss(0, 1) for _ in policy] for _ in range(DIRECTIONS)]
    seeded = [(each, chance.randrange(TESTS, 2**31)) for each in directions]  # no test's seed
    ahead, behind = (
        scores(servers, [(moved(policy, direction, way), seed) for direction, seed in seeded])
        for way in (NOISE, -NOISE)
    )
    best = sorted(range(DIRECTIONS), key=lambda n: max(ahead[n], behind[n]))[-KEPT:]
    spread = statistics.pstdev(side[n] for side in (ahead, behind) for n in best) or 1
    for n in best:
        policy = moved(policy, directions[n], RATE * (ahead[n] - behind[n]) / (KEPT * spread))
    return policy


def tested(policy: Vector, servers: list[ServerProxy]) -> float:
    return statistics.fmean(scores(servers, [(policy, seed) for seed in range(TESTS)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--label", required=True)
    parser.add_argument("--servers", required=True, metavar="HOST:PORT,...")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    servers = [connect(address) for address in args.servers.split(",")]
    policy, chance = [0.0] * WEIGHTS, random.Random(args.seed)
    steps = untrained = tested(policy, servers)
    for number in range(1, ROUNDS + 1):
        policy = improved(policy, servers, chance)
        if number % 5 == 0:
            steps = tested(policy, servers)
            print(f"round {number}: the pole stays up for {steps:.1f} steps")

    metrics = {"steps": steps, "untrained_steps": untrained, "servers": len(servers)}
    Path("policy.json").write_text(json.dumps({"label": args.label, "weights": policy}) + "\n")
    Path("metrics.json").write_text(json.dumps(metrics) + "\n")


if __name__ == "__main__":
    main()
