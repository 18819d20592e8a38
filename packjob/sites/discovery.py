"""Find a site's scheduler and query it, in a number of calls that is the same for any size."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from packjob import plugins, progress
from packjob.backends import registry
from packjob.backends.base import Backend
from packjob.backends.cluster_info import Cluster, Discovery
from packjob.errors import InputError, PackjobError
from packjob.sites.login_node import APPTAINERS, LoginNode
from packjob.spec.site import SiteFile, path_of
from packjob.transport.base import Transport
from packjob.transport.ssh import SshLogin, SshTransport


@dataclass(frozen=True)
class SiteInfo:
    """Holds all that `site add` found out about a site."""

    scheduler: str
    cluster: Cluster
    login: LoginNode | None  # None: the site has no login node
    is_known: bool = True  # False: it could not be queried, and only a preset describes it

    @property
    def names(self) -> list[str]:
        """Return what the site is called: its login node's names, or its flags' values."""
        flagged = filter(None, self.cluster.flag_values.values())
        return self.login.names if self.login else list(flagged)

    @property
    def gpus(self) -> dict[str, int]:
        """Count the GPUs of each model, the most common first."""
        names = (gpu.name for machine in self.cluster.machines or () for gpu in machine.gpus)
        return dict(Counter(names).most_common())

    @property
    def machine_count(self) -> int | None:
        """Count by name, because a scheduler may list a machine once for each of its slots."""
        machines = self.cluster.machines
        return None if machines is None else len({machine.name for machine in machines})


def by_backend() -> dict[str, Discovery]:
    """Return the discovery of each backend that has one."""
    modules = {name: plugins.optional_module(name, "discovery") for name in plugins.names()}
    return {name: module.DISCOVERY for name, module in modules.items() if module}


def connect(site: SiteFile) -> Transport:
    """Return the way to reach a site whose scheduler may not be known yet."""
    if site.scheduler or not site.ssh:
        return (registry.for_site(site.scheduler, site) if site.scheduler else Backend).connect(
            site
        )
    return SshTransport(SshLogin.of(site), list(registry.submit_commands().values()))


def discover(given: SiteFile) -> SiteInfo:
    """Use the first scheduler that answers, since a machine may have only another's commands."""
    known, wanted = by_backend(), given.scheduler
    if wanted and wanted not in known:
        plugins.backend_class(wanted)  # refuses a name that is no scheduler's
        raise InputError(
            f'--scheduler: `site add` cannot query "{wanted}". Write the site\'s file yourself, '
            f"as {path_of('NAME')} with `scheduler: {wanted}`."
        )
    if wanted:
        known[wanted].check_flags(given)
    transport = connect(given)
    progress.say(f"Querying {transport.name}")
    if wanted and not known[wanted].has_login_node:
        return SiteInfo(wanted, known[wanted].discover(transport, given), None)

    commands = {
        name: command
        for name, command in registry.submit_commands().items()
        if name in known and wanted in (None, name)
    }
    login = LoginNode.of(transport, [*commands.values(), *APPTAINERS])
    installed = [name for name, command in commands.items() if command in login.programs]
    failures = []
    for name in [wanted] if wanted and not commands else installed:
        try:
            cluster = known[name].discover(transport, given)
        except PackjobError as error:
            failures.append(str(error))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            failures.append(f"the output of {name} on {transport.name} cannot be read: {error}.")
        else:
            for failure in failures:
                progress.say(f"Using {name}, since {failure}")
            return SiteInfo(name, cluster, login)
    if failures:
        raise PackjobError(f"{' '.join(failures)}\nTry again later, or tell the cluster's admin.")
    others = (name for name, each in known.items() if not each.has_login_node)
    raise PackjobError(
        f"there is no {' or '.join(commands.values())} on {transport.name}. "
        f"{_remedy(given, others)}"
    )


def _remedy(given: SiteFile, without_login_node: Iterable[str]) -> str:
    if not given.ssh:
        return (
            "Name the cluster's login node with --ssh HOST, or load its module. For a cluster "
            f"with no login node, pass --scheduler {' or '.join(without_login_node)}."
        )
    return (
        "Check that it is the cluster's login node. For a machine that has no scheduler, pass "
        "--scheduler local. If the command needs `module load`, write the site's file with "
        "`setup: {login: module load NAME}`."
    )
