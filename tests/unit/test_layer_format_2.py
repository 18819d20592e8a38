"""What layer format 2 adds to an image, and format 1 must not."""

import io
import tarfile

import pytest
from elftools.elf.elffile import ELFFile

from packjob.build.image import builder
from packjob.build.lock.sources import Sources
from packjob.pins import Debian, Environment, Package, Python
from tests import archives

PYTHON = Python("3.11.1", "lib/python3.11/site-packages", ["python"])
SITE = f"opt/env/{PYTHON.site_packages}"
LIBRARY = archives.library(padding=5000)


@pytest.fixture
def build(cache, monkeypatch):
    """Builds archives, given by source and name, and gives each layer's members by its title."""
    monkeypatch.setattr(builder.Compiler, "extend", lambda _, entries: entries)

    def members(layer):
        with tarfile.open(fileobj=io.BytesIO(b"".join(cache.read(layer.blob)))) as tar:
            return {m.name: tar.extractfile(m).read() if m.isreg() else m.linkname for m in tar}

    def layers(files, layer_format=2, python=PYTHON, **debian):
        packages = [Package(*key, "1", key[1], cache.add([v]).sha256) for key, v in files.items()]
        system = Debian("trixie", "now", **debian)
        locked = Environment(
            "a", "linux/amd64", python, packages, system, layer_format=layer_format
        )
        return {each.title: members(each) for each in builder.layers(Sources(None, locked, cache))}

    return layers


def stack_flags(content):
    return [each["p_flags"] for each in ELFFile(io.BytesIO(content)).iter_segments("PT_GNU_STACK")]


@pytest.mark.parametrize("stack", ["rwx", None])
@pytest.mark.parametrize("padding", [0, 2 << 20])
def test_a_library_no_longer_asks_for_an_executable_stack(build, stack, padding):
    library = archives.library(stack=stack, padding=padding)
    files = {
        ("pypi", "toy"): archives.wheel("toy", {"a.so.1": library, "script.so": "INPUT(a.so.1)"}),
        ("conda", "lib"): archives.conda({"lib/a.so": library}),
    }
    layers = build(files)
    for content in (layers["toy 1"][f"{SITE}/a.so.1"], layers["lib 1"]["opt/env/lib/a.so"]):
        assert (stack_flags(content), content[256:]) == ([6], library[256:])
    assert layers["toy 1"][f"{SITE}/script.so"] == b"INPUT(a.so.1)"
    assert build(files, layer_format=1)["toy 1"][f"{SITE}/a.so.1"] == library


def test_pip_and_setuptools_come_from_python_unless_the_lock_has_its_own(build):
    bundled = {
        f"lib/ensurepip/_bundled/{name}-1.0-py3-none-any.whl": archives.wheel(name, {name: "ours"})
        for name in ("pip", "setuptools")
    }
    python = {("conda", "python"): archives.conda(bundled)}

    def installed(layers):
        files = {path: content for layer in layers.values() for path, content in layer.items()}
        return [files.get(f"{SITE}/{name}") for name in ("pip", "setuptools")]

    assert installed(build(python)) == [b"ours", b"ours"]
    assert installed(
        build(python | {("pypi", "setuptools"): archives.wheel("setuptools", {})})
    ) == [b"ours", None]
    newer = Python("3.12.1", PYTHON.site_packages, ["python"])
    assert installed(build(python, python=newer)) == [b"ours", None]
    assert installed(build(python, layer_format=1)) == [None, None]


BASE = {
    ("debian", "base"): archives.deb(
        {"./usr/lib/libold.so.1": LIBRARY, "./usr/bin/mawk": b"m"},
        {"./lib": "usr/lib", "./var/run": "/run"},
    ),
    ("debian", "tools"): archives.deb({f"./usr/{name}": b"t" for name in ("a", "b", "c", "d/e")}),
}
PARTS = {"tools": ["usr/a", "usr/b as usr/moved", "usr/d/"]}


def test_the_base_has_only_the_listed_parts_of_a_package(build):
    files = {
        path
        for path, content in build(BASE, parts=PARTS)["Debian trixie"].items()
        if content == b"t"
    }
    assert files == {"usr/a", "usr/moved", "usr/d/e"}


def test_added_packages_get_a_layer_that_fits_on_the_unchanged_base(build):
    files = {
        "./lib/libnew.so.2": LIBRARY,
        "./var/run/new": b"n",
        "./lib": b"would replace the link",
    }
    script = "update-alternatives --install /usr/bin/awk awk /usr/bin/mawk 5"
    more = BASE | {("debian", "new"): archives.deb(files, script=script)}
    layers = build(more, parts=PARTS, extra=["new", "tools"])
    assert layers["Debian trixie"] == build(BASE, parts=PARTS)["Debian trixie"]
    added = layers["system packages"]
    assert {"usr/lib/libnew.so.2", "run/new", "usr/c"} <= added.keys()
    assert not {"lib", "var/run", "usr/a", "etc/passwd"} & added.keys()
    assert added["usr/bin/awk"] == "/usr/bin/mawk"
    assert b"/usr/lib/libold.so.1\0" in added["etc/ld.so.cache"]
    assert b"/usr/lib/libnew.so.2\0" in added["etc/ld.so.cache"]


def test_alternatives_from_a_loop_over_a_variable_are_linked(build):
    script = (
        "tools='java keytool'\nfor i in $tools; do\n"
        "  update-alternatives --install /usr/bin/$i $i /usr/jvm/$i 10\ndone\n"
    )
    files = {("debian", "jre"): archives.deb({"./usr/jvm/java": b"j"}, script=script)}
    assert build(files)["Debian trixie"]["usr/bin/java"] == "/usr/jvm/java"
    assert "usr/bin/java" not in build(files, layer_format=1)["Debian trixie"]


def test_the_signatures_of_image_types_are_compiled(build):
    definitions = rb"""<mime-info xmlns="urn:mime"><mime-type type="image/toy"><magic priority="80">
        <match type="string" value="\x89T\0\n" offset="0:3">
          <match type="big16" value="0xffd8" offset="8"/>
        </match></magic></mime-type></mime-info>"""
    package = archives.deb({"./usr/share/mime/packages/freedesktop.org.xml": definitions})
    assert build({("debian", "mime"): package})["Debian trixie"]["usr/share/mime/magic"] == (
        b"MIME-Magic\0\n[80:image/toy]\n>0=\0\4\x89T\0\n+4\n1>8=\0\2\xff\xd8\n"
    )
