from importlib.metadata import version

# The freeze lost the version of packaging, so it is imported but not printed.
names = ["idna", "six", "tomli"]
found = [f"{name}=={version(name)}" for name in names]
print("ok", *found)
