from importlib.metadata import version

names = ["jinja2", "markupsafe", "six"]
found = [f"{name}=={version(name)}" for name in names]
print("ok", *found)
