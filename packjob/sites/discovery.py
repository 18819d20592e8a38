"""A look at a cluster, in a number of calls that its size does not change."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from packjob import progress
from packjob.backends.cluster_info import Asker, Cluster
from packjob.backends.htcondor import discovery
from packjob.backends.kubernetes.discovery import look as kubernetes
from packjob.backends.kubernetes.transfer.transport import VolumeTransport
from packjob.backends.lsf import discovery as lsf
from packjob.backends.slurm import discovery as slurm
from packjob.errors import InputError, PackjobError, suggestion
from packjob.sites.login import LoginNode
from packjob.spec.site import SiteFile
from packjob.transport.base import Transport

# With the command that gives each away. Slurm comes before LSF, since it can bring a `bsub` too.
_SCHEDULERS: dict[str, tuple[str, Callable[[Asker, SiteFile], Cluster]]] = {
    "htcondor": ("condor_submit", discovery.look),
    "slurm": ("sbatch", slurm.look),
    "lsf": ("bsub", lsf.look),
}
KUBERNETES = "kubernetes"
BIDDING = "condor_submit_bid"
APPTAINER = "apptainer"


@dataclass(frozen=True)
class Discovery:
    scheduler: str
    cluster: Cluster
    login: LoginNode | None  # Kubernetes has none

    @property
    def gpus(self) -> dict[str, int]:
        """How many there are of each model, the commonest first."""
        names = (gpu.name for machine in self.cluster.machines or () for gpu in machine.gpus)
        return dict(Counter(names).most_common())

    @property
    def machine_count(self) -> int | None:
        """HTCondor lists a machine once for each of its slots."""
        machines = self.cluster.machines
        return None if machines is None else len({machine.name for machine in machines})


def discover(host: Transport, given: SiteFile) -> Discovery:
    """Takes the first scheduler that answers: a machine may have the mere commands of another."""
    if isinstance(host, VolumeTransport):
        return Discovery(KUBERNETES, kubernetes.look(host.kubectl, given), None)
    if given.scheduler and given.scheduler not in _SCHEDULERS:
        raise InputError(
            f'--scheduler: "{given.scheduler}" is not a cluster\'s scheduler. '
            f"{suggestion(given.scheduler, [*_SCHEDULERS, KUBERNETES])}"
        )
    wanted = {name: kind for name, kind in _SCHEDULERS.items() if given.scheduler in (None, name)}
    signs = [sign for sign, _ in wanted.values()]
    login = LoginNode.of(host, [*signs, BIDDING, APPTAINER])
    failures = []
    for name, (sign, look) in wanted.items():
        if sign not in login.programs:
            continue
        try:
            cluster = look(Asker(host), given)
        except PackjobError as error:
            failures.append(str(error))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            failures.append(f"what {name} on {host.name} answers cannot be read: {error}.")
        else:
            for failure in failures:
                progress.say(f"Taking {name}, since {failure}")
            return Discovery(name, cluster, login)
    if failures:
        raise PackjobError(f"{' '.join(failures)}\nTry again later, or tell the cluster's admin.")
    raise PackjobError(f"there is no {' or '.join(signs)} on {host.name}. {_way_in(given)}")


def _way_in(given: SiteFile) -> str:
    if not given.ssh:
        return (
            "Name the cluster's login node with --ssh HOST, or load its module. For your "
            "kubeconfig's cluster, pass --scheduler kubernetes."
        )
    return (
        "Check that it is the cluster's login node. If only a login shell has the command, "
        "put it on PATH at the top of ~/.bashrc there."
    )
