"""The schedulers' tables of a project, laid over those of a site."""

from packjob.spec import htcondor, kubernetes, lsf, slurm
from packjob.spec.document import Document
from packjob.spec.htcondor import ProjectTable
from packjob.spec.kubernetes import ProjectTable as KubernetesTable
from packjob.spec.lsf import Table as LsfTable
from packjob.spec.resources import Repeats, Resources
from packjob.spec.schema import Section
from packjob.spec.site import Site
from packjob.spec.slurm import Table as SlurmTable

Options = tuple[htcondor.Options, slurm.Options, lsf.Options, kubernetes.Options | None]


class Tables(Section):
    """What no row replaces."""

    repeat: Repeats = 1
    htcondor: ProjectTable = ProjectTable.model_construct()
    slurm: SlurmTable = SlurmTable.model_construct()
    lsf: LsfTable = LsfTable.model_construct()
    kubernetes: KubernetesTable = KubernetesTable.model_construct()


def settle(site: Site, tables: Tables, document: Document, asked: Resources) -> Options:
    """In the order of the tables."""
    return (
        htcondor.settle(asked, (site.file.htcondor, site.document), (tables.htcondor, document)),
        slurm.settle(site.file.slurm, tables.slurm),
        lsf.settle(site.file.lsf, tables.lsf),
        kubernetes.settle(site.file.kubernetes, tables.kubernetes),
    )
