"""Score policies that balance a pole on a cart, for a client that asks over XML-RPC."""

import argparse
import math
import random
from xmlrpc.server import SimpleXMLRPCServer

GRAVITY, CART_MASS, POLE_MASS, HALF_POLE = 9.8, 1.0, 0.1, 0.5
MOST_FORCE, MOST_POSITION, MOST_ANGLE = 10.0, 2.4, 0.4
STEPS, TICK = 500, 0.02

# The cart's position and speed, and the pole's angle and spin.
State = list[float]


def advance(state: State, force: float) -> State:
    _, speed, angle, spin = state
    sin, cos, mass = math.sin(angle), math.cos(angle), CART_MASS + POLE_MASS
    push = (force + POLE_MASS * HALF_POLE * spin**2 * sin) / mass
    tipping = (GRAVITY * sin - push * cos) / (HALF_POLE * (4 / 3 - POLE_MASS * cos**2 / mass))
    rates = speed, push - POLE_MASS * HALF_POLE * tipping * cos / mass, spin, tipping
    return [value + TICK * rate for value, rate in zip(state, rates, strict=True)]


def episode(weights: list[float], seed: int) -> int:
    """For how many steps a linear policy keeps the pole up and the cart on its track."""
    chance = random.Random(seed)
    state = [chance.uniform(-0.2, 0.2) for _ in range(4)]
    for step in range(STEPS):
        action = sum(weight * value for weight, value in zip(weights, state, strict=True))
        state = advance(state, MOST_FORCE * math.tanh(action))
        position, _, angle, _ = state
        if abs(position) > MOST_POSITION or abs(angle) > MOST_ANGLE:
            return step
    return STEPS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--id", type=int, required=True, help="which of the servers this is")
    parser.add_argument("--servers", required=True, metavar="HOST:PORT,...")
    args = parser.parse_args()

    # Only on its own address, so that a run on a laptop is closed to the network.
    host, _, port = args.servers.split(",")[args.id].rpartition(":")
    with SimpleXMLRPCServer((host, int(port)), logRequests=False) as server:
        server.register_function(lambda trials: [episode(*trial) for trial in trials], "score")
        server.serve_forever()


if __name__ == "__main__":
    main()
