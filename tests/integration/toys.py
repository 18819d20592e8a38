"""Small packages to put into a project."""

from tests import archives

EXTENSION = {
    "setup.py": "from setuptools import Extension, setup\n"
    "setup(name='packjob-toy', version='1.0', ext_modules=[Extension('fast', ['fast.c'])])",
    "fast.c": """
        #include <Python.h>
        static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "fast", __FILE__ " " __DATE__};
        PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&definition); }
    """,
}


def module(name, before=""):
    arguments = f"name='{name}', version='1.0', py_modules=['{name}']"
    return f"{before}\nfrom setuptools import setup\nsetup({arguments})"


def with_sdist(user, files):
    archive = {"dist/packjob_toy-1.0.tar.gz": archives.sdist("packjob_toy", files)}
    return user.write(archive | {"requirements.txt": "-f dist\npackjob-toy"})


def embedding(user, value):
    """Gives the user a locked package whose build writes a value into its module."""
    write = f"import datetime, uuid; open('packjob_toy.py', 'w').write(repr(str({value})))"
    with_sdist(user, {"setup.py": module("packjob_toy", write)})("lock")
    return user


def wheel(name, version, files=None):
    stem = name.replace("-", "_")
    content = archives.wheel(stem, files or {f"{stem}.py": f"VERSION = {version!r}"}, version)
    return {f"wheels/{stem}-{version}-py3-none-any.whl": content}


def toy(version):
    return wheel("toy", version) | {"requirements.txt": f"--no-index\n-f wheels\ntoy=={version}"}
