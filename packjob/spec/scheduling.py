"""The schedulers' tables of a project, laid over those of a site."""

from packjob.backends.htcondor import config
from packjob.backends.htcondor.config import ProjectTable
from packjob.backends.kubernetes import config as kubernetes
from packjob.backends.kubernetes.config import ProjectTable as KubernetesTable
from packjob.backends.lsf import config as lsf
from packjob.backends.lsf.config import Table as LsfTable
from packjob.backends.slurm import config as slurm
from packjob.backends.slurm.config import Table as SlurmTable
from packjob.spec.document import Document
from packjob.spec.resources import Repeats, Resources
from packjob.spec.schema import Section
from packjob.spec.site import Site

Options = tuple[config.Options, slurm.Options, lsf.Options, kubernetes.Options | None]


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
        config.settle(asked, (site.file.htcondor, site.document), (tables.htcondor, document)),
        slurm.settle(site.file.slurm, tables.slurm),
        lsf.settle(site.file.lsf, tables.lsf),
        kubernetes.settle(site.file.kubernetes, tables.kubernetes),
    )
