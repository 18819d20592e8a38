import sys
from importlib.metadata import version

names = ["idna", "pyyaml", "six"]
found = [f"{name}=={version(name)}" for name in names]
print("ok", "python=={}.{}".format(*sys.version_info), *found)
