import json
import sys
from pathlib import Path

rate = float(sys.argv[1])
print("steps", Path("data.txt").read_text().strip())
if rate > 1:
    sys.exit("it diverged")
Path("metrics.json").write_text(json.dumps({"loss": rate / 2}))
