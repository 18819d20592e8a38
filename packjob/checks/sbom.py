"""Write an image's bill of materials in CycloneDX 1.6, with no date or serial number."""

from typing import Any

from packageurl import PackageURL

from packjob import records
from packjob.pins import Base, Environment, Package
from packjob.store.registry.reference import Reference, component
from packjob.version import __version__

Component = dict[str, Any]


def document(name: str, digest: str, locked: Environment, closure: list[Package]) -> dict[str, Any]:
    image = _component(
        "container", name, digest, PackageURL("oci", None, component(name), digest), digest
    )
    parts = [
        _component("library", p.name, p.version, _url(p, locked), p.sha256)
        for p in dict.fromkeys(locked.packages + locked.agent_packages + closure)
    ]
    for own in locked.own:  # the image has only its metadata, so that is hashed
        url = PackageURL("generic", None, own.name, own.version)
        parts.append(_component("library", own.name, own.version, url, records.fingerprint(own)))
    parts += [_base(locked.base)] if locked.base else []
    return {
        "$schema": "http://cyclonedx.org/schema/bom-1.6.schema.json",
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "tools": {
                "components": [{"type": "application", "name": "packjob", "version": __version__}]
            },
            "component": image,
        },
        "components": parts,
        "dependencies": [{"ref": image["bom-ref"], "dependsOn": [p["bom-ref"] for p in parts]}],
        # A base image is one component, whose contents are not listed.
        "compositions": [
            {
                "aggregate": "incomplete" if locked.base else "complete",
                "assemblies": [image["bom-ref"]],
            }
        ],
    }


def _component(kind: str, name: str, version: str, url: PackageURL, sha256: str) -> Component:
    return {
        "type": kind,
        "bom-ref": str(url),
        "name": name,
        **({"version": version} if version else {}),
        "purl": str(url),
        "hashes": [{"alg": "SHA-256", "content": sha256.removeprefix("sha256:")}],
    }


def _base(base: Base) -> Component:
    if base.is_built_here:
        url = PackageURL("oci", None, component(base.name), base.digest)
    else:
        repository = Reference.parse_source(base.name, "the lock").name
        last = repository.rpartition("/")[2]
        url = PackageURL("oci", None, last, base.digest, {"repository_url": repository})
    return _component("container", base.name, base.digest, url, base.digest)


def _url(package: Package, locked: Environment) -> PackageURL:
    kind, namespace = "pypi", None
    match package.source:
        case "debian":
            kind, namespace = "deb", "debian"
            architecture = package.filename.removesuffix(".deb").rpartition("_")[2]
            more = {"arch": architecture, "distro": locked.debian.suite if locked.debian else ""}
        case "conda":
            kind, (channel, subdir, file) = "conda", package.file.rsplit("/", 2)
            form = "conda" if file.endswith(".conda") else "tar.bz2"
            build = file.removesuffix(f".{form}").rpartition("-")[2]
            more = {"channel": channel, "subdir": subdir, "build": build, "type": form}
        case "nix":
            kind, more = "nix", {"outputhash": package.filename[:32]}
        case "git":
            more = {"vcs_url": f"git+{package.file}"}
        case _:
            more = {"file_name": package.filename}
    return PackageURL(kind, namespace, package.name, package.version or None, more)
