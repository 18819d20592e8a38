from importlib.metadata import version

names = ["pyyaml", "six"]
found = [f"{name}=={version(name)}" for name in names]
print("ok", *found)
