from importlib.metadata import version
from importlib.util import find_spec

assert find_spec("tqdm") is None, "tqdm is optional and was not asked for"

names = ["idna", "six", "tomli"]
found = [f"{name}=={version(name)}" for name in names]
print("ok", *found)
