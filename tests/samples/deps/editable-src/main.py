from importlib.metadata import version

names = ["idna", "six", "toylab"]
found = [f"{name}=={version(name)}" for name in names]
print("ok", *found)
