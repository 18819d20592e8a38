"""Write a run as one file, which holds no secret and nothing about its site."""

import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from packjob import credentials, progress
from packjob.build.lock import local, tools
from packjob.errors import InputError
from packjob.runs import folder
from packjob.runs.record import Origin, RunRecord
from packjob.spec import paths, plan
from packjob.spec.site import Site
from packjob.store import leaks, oci
from packjob.store.cache import Blob, Cache
from packjob.store.oci import Image
from packjob.store.selection import exclusions
from packjob.submission.export import archive, members, private_files
from packjob.submission.export.output_secrets import SecretSearch
from packjob.submission.export.outputs import Outputs
from packjob.submission.restore.images import check_trusted
from packjob.submission.restore.inputs import InputRestorer
from packjob.submission.restore.original import Original

_AGAIN = "Then submit again, and export that run."
_MAX_SEARCHED_BYTES = 1 << 20


def check_destination(path: Path, force: bool) -> None:
    if not path.parent.is_dir():
        raise InputError(f"-o: there is no folder {path.parent}. Make it first.")
    if path.exists() and not path.is_file():
        raise InputError(f"-o: {path} is not a regular file. Name one like run.tar.")
    if (path.exists() or path.is_symlink()) and not force:
        raise InputError(f"-o: {path} exists. Name another file, or pass --force to replace it.")


def export(
    original: Original,
    project: Path,
    path: Path,
    has_inputs: bool,
    outputs: Outputs | None,
    cache: Cache,
) -> None:
    record, files = original.record, dict[str, Blob]()
    _check_code(original, project, cache)
    results = _results(outputs, cache) if outputs else {}
    if has_inputs:
        if missing := original.restore_inputs(InputRestorer(project, original.runs, cache)):
            causes = "; ".join(map(str, missing.values()))
            raise InputError(f"{causes}. Restore that, or pass --no-inputs.")
        inputs = dict.fromkeys(blob for each in record.all_inputs for blob in each.values())
        _check_inputs(record, inputs, project, cache)
        files |= {f"inputs/{number}.tar": blob for number, blob in enumerate(inputs, 1)}
    check_trusted(record, cache)
    images = original.restore_images(project, cache, must_match=True)
    for tool in tools.for_running(cache):
        files[f"tools/{tool.filename}"] = Blob(tool.sha256, cache.path(tool.sha256).stat().st_size)

    units = [replace(unit, image=images[unit.image].digest) for unit in record.units]
    public = replace(without_site(record), units=units)
    code = {name: original.snapshots[key] for name, key in members.snapshots(record).items()}
    with cache.workspace() as scratch:
        folder.write_record(scratch, public)
        own = {members.RECORD: cache.adopt(scratch / members.RECORD, None)}
    files = own | code | results | files | _oci_layout(images, cache)
    archive.write(path, files, cache, outputs.files if outputs else None)

    for thing in [*(f"the mount {m}" for m in public.plan.mounts), *public.plan.urls]:
        progress.say(f"The job also needs {thing}, which the export does not hold.")
    if suspects := list(dict.fromkeys(_possible_secrets(public, cache))):
        named = progress.listed(suspects, leaks.MAX_NAMED)
        progress.say(
            f"Warning: the export holds what looks like a secret, in {named}. Look before you "
            "share it. A value that is named under `secrets:` is never recorded."
        )


def _check_code(original: Original, project: Path, cache: Cache) -> None:
    """Refuse code with a secret. An export has the run's exact bytes, so none can be left out."""
    record = original.record
    names = (name for code in record.codes for name in leaks.in_code(cache.path(code.snapshot)))
    leaks.refuse("the export", names, f"{leaks.REMEDY} {_AGAIN}")
    leaks.refuse("the export", leaks.in_units(record.plan.units), f"{leaks.UNIT_REMEDY} {_AGAIN}")
    for index in sorted({unit.lock for unit in record.units}):
        local.check_shareable("the export", project, record.locks[index], cache)


def _results(outputs: Outputs, cache: Cache) -> dict[str, Blob]:
    """Return the members for the metrics and the outputs, unless they have a secret."""
    search, metrics = SecretSearch.for_plans(outputs.plans), outputs.published.dumps().encode()
    found = ["the metrics"] if search.is_in(metrics) else []
    leaks.refuse("the export", found, "Leave out --with-outputs.")
    files = search.hashed(outputs.files)
    return {members.RESULTS: cache.add([metrics]), **files}


def _check_inputs(record: RunRecord, archives: Iterable[Blob], project: Path, cache: Cache) -> None:
    """Refuse inputs with a secret. Their paths count too: an archive may have only a last name."""
    names = [path for path in record.inputs if exclusions.has_secret_name(Path(path))]
    names += [name for blob in archives for name in leaks.in_input(cache.path(blob.sha256))]
    remedy = "Pass --no-inputs, or take it out of the inputs and submit again."
    leaks.refuse("the export", names, remedy)
    for path, blob in record.inputs.items():
        if not (paths.run_input(path) or paths.is_pinned(path)):
            private = private_files.in_input(project, path, cache.path(blob.sha256))
            leaks.refuse("the export", private, private_files.REMEDY)


def without_site(record: RunRecord) -> RunRecord:
    def portable(path: str) -> str:
        return path if paths.run_input(path) or paths.is_url(path) else paths.place(path)

    def portable_keys(inputs: dict[str, Blob]) -> dict[str, Blob]:
        return {portable(path): blob for path, blob in inputs.items()}

    def bare(step: plan.Plan) -> plan.Plan:
        return plan.for_site(replace(step, sites={}, inputs=[*map(portable, step.inputs)]), Site())

    return replace(
        record,
        site=None,
        login=None,
        folder=None,
        code_hash="",
        earlier_code=[replace(code, code_hash="") for code in record.earlier_code],
        origin=record.origin and Origin(record.origin.run),
        inputs=portable_keys(record.inputs),
        step_inputs={step: portable_keys(each) for step, each in record.step_inputs.items()},
        plan=record.plan.changed(bare),
    )


def _oci_layout(images: dict[str, Image], cache: Cache) -> dict[str, Blob]:
    """Return the files of an OCI layout that holds the images, each named by its tag."""
    described = [
        oci.descriptor(oci.MANIFEST, image.manifest)
        | {"annotations": {f"{oci.KEYS}ref.name": image.tag}}
        for image in images.values()
    ]
    return {
        "oci-layout": cache.add([oci.encode({"imageLayoutVersion": "1.0.0"})]),
        "index.json": cache.add([oci.encode({"schemaVersion": 2, "manifests": described})]),
    } | {f"blobs/sha256/{blob.sha256}": blob for image in images.values() for blob in image.blobs}


def _possible_secrets(record: RunRecord, cache: Cache) -> Iterator[str]:
    """Yield the variables, commands and files of the project that may hold a secret."""
    parts = [part for unit in record.plan.units for part in unit.with_roles]
    values = {pair for part in parts for pair in part.env.items()}
    values |= {pair for unit in record.plan.units for pair in unit.vars.items()}
    yield from (
        f"the variable {n}" for n, value in sorted(values) if credentials.is_secret(n, value)
    )
    if any(any(credentials.find_all(line)) for line in {" ".join(part.command) for part in parts}):
        yield "the command"
    for code in record.codes:
        yield from _suspect_files(cache.path(code.snapshot))


def _suspect_files(code: Path) -> Iterator[str]:
    with tarfile.open(code) as tar:
        for member in tar:
            is_small = member.isfile() and member.size <= _MAX_SEARCHED_BYTES
            file = tar.extractfile(member) if is_small else None
            if file and credentials.is_secret("", file.read().decode(errors="replace")):
                yield member.name
