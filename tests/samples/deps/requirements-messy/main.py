from importlib.metadata import version
from importlib.util import find_spec

for unwanted in ("colorama", "docopt", "tqdm"):
    assert find_spec(unwanted) is None, f"{unwanted} should not be installed"

names = ["idna", "markupsafe", "pysocks", "pyyaml", "six", "tomli", "typing-extensions", "urllib3"]
found = [f"{name}=={version(name)}" for name in names]
print("ok", *found)
