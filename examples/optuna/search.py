"""Let Optuna choose the next trials from the results so far. Each trial is a job.

Install optuna and packjob, and then: python search.py [SITE]
"""

import sys

import optuna

import packjob

ROUNDS, AT_ONCE = 3, 4


def train(lr: float) -> float:
    """Fit a line by gradient descent, and return the loss."""
    points, slope = [(x, 3 * x) for x in (1, 2, 3)], 0.0
    for _ in range(20):
        slope -= lr * sum(2 * x * (slope * x - y) for x, y in points) / len(points)
    return sum((slope * x - y) ** 2 for x, y in points) / len(points)


study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0, n_startup_trials=AT_ONCE))
with packjob.Executor(site=sys.argv[1] if sys.argv[1:] else None, memory="256M") as pool:
    for _ in range(ROUNDS):
        trials = [study.ask() for _ in range(AT_ONCE)]
        rates = [trial.suggest_float("lr", 1e-4, 0.2, log=True) for trial in trials]
        for trial, loss in zip(trials, pool.map(train, rates), strict=True):
            study.tell(trial, loss)
print(f"The best of {len(study.trials)} has lr={study.best_params['lr']:.3g}")
