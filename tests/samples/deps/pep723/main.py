# A one-file experiment; the metadata block is not on the first line.

# /// script
# requires-python = ">=3.10"
# dependencies = [
#     "idna==3.7",
#     "tomli==2.0.1",
# ]
# ///
from importlib.metadata import version

names = ["idna", "tomli"]
found = [f"{name}=={version(name)}" for name in names]
print("ok", *found)
