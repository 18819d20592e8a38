"""Run a script's top-level statements up to its last import, and print how that ended.

The survey passes this text to `python -c` in a job, so it must run on Python 3.6. The arguments are
the folder to work in, and the script's path from there or a module's name.
"""

import ast
import importlib.util
import os
import sys
import traceback
import types

MARK = "survey-probe:"
CODE_SUFFIXES = {"c", "cpp", "cu", "h", "py", "so"}


def is_import(statement):
    if isinstance(statement, ast.Try):
        return any(is_import(inner) for inner in statement.body)
    return isinstance(statement, (ast.Import, ast.ImportFrom))


def statements(source, path):
    """Compiles each statement by itself, up to the last import."""
    tree = ast.parse(source, path)
    body = tree.body
    futures = [each for each in body if getattr(each, "module", None) == "__future__"]
    count = max((index + 1 for index, each in enumerate(body) if is_import(each)), default=0)
    for statement in body[:count]:
        tree.body = [statement] if statement in futures else [*futures, statement]
        yield compile(tree, path, "exec")


def complaint(error, project):
    """Describes an error that only asks for arguments or a data file, and gives None for others."""
    frames = traceback.extract_tb(error.__traceback__)
    importing = [os.path.abspath(frame.filename) for frame in frames if frame.name == "<module>"]
    if not all(path.startswith(project + os.sep) for path in importing):
        return None  # a dependency failed while it was being imported
    files = [os.path.basename(frame.filename) for frame in frames]
    if isinstance(error, SystemExit) and files[-1] == "argparse.py":
        return "arguments"
    if isinstance(error, FileNotFoundError) and error.filename and "subprocess.py" not in files:
        path = os.path.abspath(os.fsdecode(error.filename))
        is_code = CODE_SUFFIXES.intersection(os.path.basename(path).split(".")[1:])
        is_system = path.startswith((sys.prefix + os.sep, "/usr/", "/etc/", "/lib", "/bin/"))
        if not is_code and not is_system:
            return "file " + os.path.relpath(path, project)
    return None


def main(folder, entry):
    project = os.getcwd()
    os.chdir(folder)
    module = sys.modules["surveyed"] = types.ModuleType("surveyed")
    if entry.endswith(".py"):
        path = os.path.abspath(entry)
        sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    else:
        sys.path.insert(0, os.getcwd())
        spec = importlib.util.find_spec(entry)
        if spec.submodule_search_locations is not None:
            spec = importlib.util.find_spec(entry + ".__main__")
        path, module.__package__ = spec.origin, spec.parent
    module.__file__, sys.argv = path, [path]
    with open(path, "rb") as file:
        source = file.read()
    first = None
    for code in statements(source, path):
        try:
            exec(code, vars(module))
        except (Exception, SystemExit) as error:
            # After a complaint other errors follow from it, but the later imports must still work.
            first = first or complaint(error, project)
            if not first or isinstance(error, ImportError):
                raise
    print("\n" + MARK, first or "imported", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
