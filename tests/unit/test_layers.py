import gzip
import hashlib
import io
import random
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from packjob import folders
from packjob.build.archives import overlay, unpack
from packjob.build.archives.contents import Contents
from packjob.build.archives.entries import File, Folder, Link, as_tree
from packjob.build.archives.layer import LayerStream
from packjob.build.image import builder, layout
from packjob.build.lock.sources import Sources
from packjob.errors import InputError
from packjob.pins import Environment, Package, Python
from tests import archives

PYTHON = Python("3.12.1", "lib/python3.12/site-packages")
SITE = f"opt/env/{PYTHON.site_packages}"


@pytest.fixture
def layer_of(cache):
    def build(source, archive):
        package = Package(source, "toy", "1.0", "toy-1.0", cache.add([archive]).sha256)
        contents = Contents(cache, [package], PYTHON)
        with contents.explain_errors():
            return b"".join(LayerStream(as_tree(contents)))

    return build


def members(layer):
    """Each file's mode and content, and each link's target."""
    with tarfile.open(fileobj=io.BytesIO(layer), encoding="utf-8") as tar:
        return {
            m.name: m.linkname or (m.mode, tar.extractfile(m).read()) for m in tar if not m.isdir()
        }


def test_layer_format_1_keeps_its_bytes():
    """Locks name this format. If this fails, old locks would build to other digests."""
    text = b"".join(b"%d squared is %d\n" % (n, n * n) for n in range(100_000))
    entries = [
        Folder("tmp", 0o1777),
        File.from_bytes("é/" + "x" * 120, text),
        Link("a/b", "../tmp"),
    ]
    stream = LayerStream(as_tree(entries))
    assert (
        hashlib.sha256(b"".join(stream)).hexdigest()
        == "eee961d50f9e6a7ccba20fed0cd294fb1907db1e97012e7f336d1ffc242351a3"
    )
    assert (
        stream.diff_id == "sha256:2ea7abdca79ff0fbd953746c478966f7bbdcb17ebfb160829d4e4c6b816838e8"
    )


@given(st.text("aé ", min_size=1, max_size=300), st.binary(max_size=600), st.integers(1, 600))
def test_any_name_and_content_read_back_however_they_are_cut(name, content, cut):
    pieces = [content[start : start + cut] for start in range(0, len(content), cut)]
    layer = b"".join(stream := LayerStream([File(name, len(content), pieces), Link("l", name)]))
    assert members(layer) == {name: (0o644, content), "l": name}
    assert stream.diff_id == "sha256:" + hashlib.sha256(gzip.decompress(layer)).hexdigest()
    assert layer == b"".join(LayerStream([File.from_bytes(name, content), Link("l", name)]))


def test_a_wheels_large_file_is_not_compressed_again(layer_of):
    content = bytes(random.Random(0).choices(b"abcdefgh", k=3 << 20))
    wheel = archives.wheel("toy", {"toy/big.so": content})
    layer = layer_of("pypi", wheel)
    assert members(layer)[f"{SITE}/toy/big.so"] == (0o644, content)
    assert wheel[100:500_000] in layer


def test_a_wheel_is_laid_out_as_an_installer_would(layer_of):
    files = {
        "toy-1.0.data/scripts/tool": "#!python\nprint(1)\n",
        "toy-1.0.data/data/share/a.txt": "a",
        "toy-1.0.dist-info/entry_points.txt": "[console_scripts]\ntoy = toy.cli:App.run\n",
    }
    found = members(layer_of("pypi", archives.wheel("toy", files)))
    assert found["opt/env/bin/tool"] == (0o755, b"#!/opt/env/bin/python\nprint(1)\n")
    assert found["opt/env/share/a.txt"] == (0o644, b"a")
    assert b"from toy.cli import App\n" in found["opt/env/bin/toy"][1]
    assert b"../../../bin/tool," in found[f"{SITE}/toy-1.0.dist-info/RECORD"][1]


def test_a_conda_package_moves_to_the_images_prefix(layer_of):
    old = "/build/a_long_placeholder"
    files = {"bin/a": f"#!{old}/bin/sh\n".encode(), "lib/b": f"\0{old}/lib\0end".encode()}
    notes = [
        {"_path": "bin/a", "prefix_placeholder": old, "file_mode": "text"},
        {"_path": "lib/b", "prefix_placeholder": old, "file_mode": "binary"},
    ]
    assert members(layer_of("conda", archives.conda(files, notes))) == {
        "opt/env/bin/a": (0o755, b"#!/opt/env/bin/sh\n"),
        "opt/env/lib/b": (0o644, b"\0/opt/env/lib".ljust(len(files["lib/b"]) - 3, b"\0") + b"end"),
    }


def test_a_conda_package_from_before_paths_json_is_relocated_too(layer_of):
    files = {"bin/a": b"/opt/anaconda1anaconda2anaconda3/lib", "bin/b c": b"/built/here/lib"}
    notes = b'bin/a\n/built/here text "bin/b c"\n'
    info = {"info/files": "\n".join(files).encode(), "info/has_prefix": notes}
    found = members(layer_of("conda", archives.tar(info | files, mode="w:bz2")))
    assert [content for _, content in found.values()] == [b"/opt/env/lib"] * 2


def test_a_conda_package_for_any_python_gets_the_images_folders_and_its_scripts(layer_of):
    link = b'{"noarch": {"type": "python", "entry_points": ["a = toy:one", "b = toy:two"]}}'
    files = {"info/paths.json": b'{"paths": []}', "info/link.json": link}
    found = members(
        layer_of("conda", archives.tar(files | {"site-packages/toy.py": b""}, mode="w:bz2"))
    )
    assert list(found) == ["opt/env/bin/a", "opt/env/bin/b", f"{SITE}/toy.py"]
    assert b"sys.exit(two())" in found["opt/env/bin/b"][1]


def test_a_debian_package_loses_setuid_and_manuals_but_keeps_its_copyright(layer_of):
    names = ["./bin/su", "./usr/share/man/man1/su.1", "./usr/share/doc/su/copyright"]
    assert members(layer_of("debian", archives.deb(dict.fromkeys(names, b"x")))) == {
        "usr/bin/su": (0o755, b"x"),
        "usr/share/doc/su/copyright": (0o644, b"x"),
    }


def damaged_wheel():
    wheel = bytearray(archives.wheel("toy", {"big": random.Random(0).randbytes(1 << 16)}))
    wheel[1000] ^= 1
    return bytes(wheel)


def with_directory_byte(archive, offset, value):
    """With one byte changed in a zip's first entry of its central directory."""
    at = archive.index(b"PK\1\2") + offset
    return archive[:at] + bytes([value]) + archive[at + 1 :]


def old_conda(paths=b'{"paths": []}', link=b"{}"):
    return archives.tar({"info/paths.json": paths, "info/link.json": link}, mode="w:bz2")


WHEEL = archives.wheel("toy", {"a": ""})


@pytest.mark.parametrize(
    ("source", "archive", "cause"),
    [
        ("pypi", archives.wheel("toy", {"../../up": ""}), "outside its root"),
        ("pypi", archives.wheel("toy", {"/etc/passwd": ""}), "outside its root"),
        ("pypi", archives.wheel("toy", {"toy/.wh.x": ""}), "would delete a file"),
        ("pypi", damaged_wheel(), "damaged"),
        ("pypi", b"<html>", "not a zip file"),
        ("pypi", with_directory_byte(WHEEL, 6, 255), "needs zip file version 25.5"),
        ("pypi", with_directory_byte(WHEEL, 8, 1), '"a" is damaged or encrypted'),
        ("pypi", with_directory_byte(WHEEL, 10, 99), '"a" is damaged or encrypted'),
        ("pypi", with_directory_byte(WHEEL, 46, 0), '"" is damaged or encrypted'),
        ("pypi", archives.wheel("toy", {"b.dist-info/RECORD": "x" * 200_000}), "field larger"),
        ("conda", WHEEL, "it has no info-"),
        ("conda", old_conda(paths=b"{"), "paths.json .*cannot be read"),
        ("conda", old_conda(paths=b'{"paths": [{}]}'), "paths.json .*cannot be read"),
        ("conda", old_conda(link=b'{"noarch": 1}'), "link.json cannot be read"),
        ("debian", archives.deb({})[:30], "not a whole .deb"),
        ("debian", archives.deb({}).replace(b"0    ", b"x    ", 1), "not a whole .deb"),
        ("debian", archives.deb({"a\0" + "b" * 100: b""}), "no file can be named"),
        ("conda", archives.conda({"a/../../up": b""}), "outside its root"),
        ("debian", archives.deb({"../up": b""}), "outside its root"),
        ("debian", archives.deb({"door/x": b""}, {"door": "/etc"}), "is not a folder"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_is_refused_by_name(layer_of, source, archive, cause):
    with pytest.raises(InputError, match=f"toy-1.0 cannot be used: .*{cause}"):
        layer_of(source, archive)


def groups(sizes):
    wheels = [Package("pypi", name, "1", name, "0" * 64) for name in sizes]
    locked = Environment("default", "linux/amd64", PYTHON, wheels)
    return [[p.name for p in g.packages] for g in layout.groups(locked, lambda p: sizes[p.name])]


def test_the_largest_packages_get_layers_of_their_own_within_the_budget():
    found = groups({f"p{n}": n << 20 for n in range(500)})
    assert len(found) == 40
    assert ["p499"] in found
    assert sorted(name for group in found for name in group) == sorted(f"p{n}" for n in range(500))


def test_one_more_small_package_changes_one_layer():
    sizes = {f"p{n}": n for n in range(50)}
    assert len([group for group in groups(sizes | {"new": 1}) if group not in groups(sizes)]) == 1


def test_a_conda_package_and_a_wheel_of_one_name_and_version_both_reach_the_image(cache):
    files = {"conda": archives.conda({"bin/a": b"a"}), "pypi": archives.wheel("toy", {"b": "b"})}
    packages = [Package(k, "toy", "1.0", "toy", cache.add([v]).sha256) for k, v in files.items()]
    locked = Environment("default", "linux/amd64", PYTHON, packages)
    layers = builder.layers(Sources(None, locked, cache))
    first, second = (members(b"".join(cache.read(layer.blob))) for layer in layers)
    assert first == {"opt/env/bin/a": (0o755, b"a")}
    assert second[f"{SITE}/b"] == (0o644, b"b")


def test_layer_format_1_keeps_its_nix_scripts():
    """Their text is hashed into the store paths, and so into the digest."""
    text = b"".join(path.read_bytes() for path in sorted(folders.NIX.glob("*.sh")))
    assert hashlib.sha256(text).hexdigest()[:16] == "ffeee6d3dceedd83"


@pytest.mark.parametrize("above", [{"pkgs/.wh.lib": b""}, {"pkgs/lib": b"replaced"}])
def test_a_hard_link_keeps_its_content_when_a_later_layer_hides_its_twin(cache, tmp_path, above):
    with tarfile.open(
        fileobj=(lower := io.BytesIO(archives.tar({"pkgs/lib": b"first"}))), mode="a"
    ) as tar:
        for name in ("env/one", "env/two"):
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.LNKTYPE, "pkgs/lib"
            tar.addfile(link)
    layers = [cache.add([lower.getvalue()]), cache.add([archives.tar(above)])]
    (tmp_path / "root").mkdir()
    unpack.write(as_tree(overlay.merged(cache, layers)), tmp_path / "root")
    assert [(tmp_path / "root/env" / name).read_bytes() for name in ("one", "two")] == [
        b"first"
    ] * 2
