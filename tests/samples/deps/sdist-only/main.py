from importlib.metadata import version

names = ["antlr4-python3-runtime", "docopt"]
found = [f"{name}=={version(name)}" for name in names]
print("ok", *found)
