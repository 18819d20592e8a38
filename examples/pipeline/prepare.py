"""Write weather reports to train, validate and test on."""

import random
from pathlib import Path

TOWNS = ["Bergen", "Lima", "Nairobi", "Osaka", "Perth", "Quebec", "Seville", "Tunis"]
SKIES = ["clear", "cloudy", "foggy", "rainy", "stormy"]

choose = random.Random(0).choice
Path("data").mkdir()
for name, count in {"train": 200, "validation": 12, "test": 12}.items():
    reports = (f"It is {choose(SKIES)} in {choose(TOWNS)} today.\n" for _ in range(count))
    Path(f"data/{name}.txt").write_text("".join(reports))
