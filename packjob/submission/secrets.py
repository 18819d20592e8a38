"""Read a job's secrets from the user's environment. A plan holds only their names."""

import os

from packjob.errors import InputError
from packjob.spec.plan import Plan


def values(plan: Plan) -> dict[str, str]:
    for name in plan.secrets:
        if any(name in unit.env for unit in plan.units):
            raise InputError(
                f"secrets: {name} is also under `env` or --env, where its value would be recorded. "
                "Take it out there, and export it in your shell."
            )
        if not os.environ.get(name):
            raise InputError(f"secrets: {name} is not set here. Run `export {name}=...` first.")
    return {name: os.environ[name] for name in plan.secrets}
