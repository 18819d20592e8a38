"""The output of `gpus`, as tables and as JSON."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from packjob import progress
from packjob.backends.inventory import Group, Inventory, Node, User
from packjob.cli.views import report, tables
from packjob.runs.diagnosis.host_matching import LATER, NOW, HostMatch, HostRequest
from packjob.runs.results import values

TOP_USERS = 5
MAX_NAMED = 8
MAYBE = "maybe"  # in place of `now`, where others' jobs are out of sight

_TITLES = {
    Group.FREE: "A whole GPU is free",
    Group.SHARED: "Only shared GPUs are free",
    Group.UNKNOWN: "Open, with use not known",
    Group.UNAVAILABLE: "Unavailable",
}
_COLUMNS = ["HOST", "MODEL", "MEMORY", "FREE", "SHARED", "STATUS", "CPUS IN USE"]


class Overview:
    def __init__(self, inventory: Inventory, request: HostRequest | None) -> None:
        self._inventory, self._request, self._users = inventory, request, inventory.users()
        self._all = sorted(inventory.nodes, key=lambda node: values.sort_key(node.name))
        self._hosts = [node for node in self._all if node.gpus]
        self._matches = (
            {node.name: self._match(request, node) for node in self._all} if request else {}
        )
        self._knows_use = inventory.sees_hosts and inventory.sees_all_jobs
        self._times = (NOW if self._knows_use else MAYBE, LATER)

    @property
    def notes(self) -> list[str]:
        notes = list(map(values.printable, self._inventory.notes))
        if not (request := self._request) or not self._inventory.sees_hosts:
            return notes
        asked = request.resources
        needs_details = asked.gpu_memory_mib or asked.gpu_capability or request.fit
        if not asked.gpus:
            notes.append("The job asks for no GPU. Add --gpus 1 to see which would fit.")
        elif needs_details and any(not gpu.memory_mib for node in self._hosts for gpu in node.gpus):
            notes.append(
                "The scheduler only names some GPUs, and those are taken to fit. "
                "Describe them under `gpu_types:` in the site's file."
            )
        return notes

    def document(self, scheduler: str) -> dict[str, object]:
        job = self._request and {
            "name": self._request.name,
            "resources": self._request.resources,
            **{f"hosts_{when}": self._fitting(when) for when in (NOW, MAYBE, LATER)},
        }
        loads = {"gpu_hosts": _load(self._hosts), "all_hosts": _load(self._all)}
        return {
            "scheduler": scheduler,
            "hosts": list(map(self._record, self._hosts)),
            "users": self._users,
            "cpus": loads if self._knows_use else None,
            "quotas": self._inventory.quotas,
            "job": job if self._inventory.sees_hosts else None,
        }

    def text(self) -> str:
        use = [self._gpu_users(), self._cpus(), *self._quotas()]
        return "\n\n".join(
            [*self._groups(), *use, *self._job()] if self._inventory.sees_hosts else use
        )

    def _match(self, request: HostRequest, node: Node) -> HostMatch:
        match = request.match(node)
        is_unsure = match.fits == NOW and not self._inventory.sees_all_jobs
        return replace(match, fits=MAYBE) if is_unsure else match

    def _group(self, node: Node) -> Group:
        return node.group if self._knows_use or node.group == Group.UNAVAILABLE else Group.UNKNOWN

    def _use(self, node: Node) -> list[int | None]:
        figures = (node.gpus_exclusive, node.gpus_shared, node.cpus_used)
        return [figure if self._knows_use else None for figure in figures]

    def _record(self, node: Node) -> dict[str, object]:
        free, shared, cpus_used = self._use(node)
        return {
            "host": node.name,
            "status": node.status,
            "group": self._group(node),
            "gpus": len(node.gpus),
            "gpus_exclusive": free,
            "gpus_shared": shared,
            "models": [
                {"model": gpu.name, "memory_mib": gpu.memory_mib, "count": count}
                for gpu, count in Counter(node.gpus).items()
            ],
            "cpus": node.cpus,
            "cpus_used": cpus_used,
            **(vars(self._matches[node.name]) if self._matches else {}),
        }

    def _groups(self) -> Iterator[str]:
        """The groups are cut from one table, so that their columns line up."""
        columns = [*_COLUMNS, "FITS"] if self._request else _COLUMNS
        header, *lines = _table(columns, list(map(self._row, self._hosts))).splitlines()
        groups = list(map(self._group, self._hosts))
        first = [Group.FREE, Group.SHARED] if self._knows_use else [Group.UNKNOWN]
        for group in (*first, Group.UNAVAILABLE):
            own = [line for line, its in zip(lines, groups, strict=True) if its == group]
            heading = f"{_TITLES[group]}: {progress.counted(len(own), 'host')}"
            yield "\n".join([heading, header, *own]) if own else heading

    def _row(self, node: Node) -> list[str]:
        kinds, match = Counter(node.gpus), self._matches.get(node.name)
        sizes = (
            f"{round(gpu.memory_mib / 1024, 1):g}G" if gpu.memory_mib else "-" for gpu in kinds
        )
        free, shared, cpus_used = ("?" if each is None else str(each) for each in self._use(node))
        return [
            node.name,
            ", ".join(f"{count} x {gpu.name}" for gpu, count in kinds.items()),
            ", ".join(sizes),
            free,
            shared,
            node.status,
            f"{cpus_used}/{'-' if node.cpus is None else node.cpus}",
            *([f"no: {match.lacks}" if match.lacks else match.fits] if match else []),
        ]

    def _gpu_users(self) -> str:
        rows = [
            [user.user, str(user.gpus_exclusive), str(user.gpus_shared)]
            for user in self._users
            if user.gpus_exclusive or user.gpus_shared
        ]
        if rows:
            return f"GPUs held\n{_table(['USER', 'EXCLUSIVE', 'SHARED'], rows)}"
        return "GPUs held: 0" if self._inventory.sees_all_jobs else "GPUs held by your namespace: 0"

    def _cpus(self) -> str:
        def row(title: str, nodes: Sequence[Node], held: Callable[[User], int]) -> list[str]:
            used, total, unlimited = _load(nodes).values()
            top = sorted(filter(held, self._users), key=held, reverse=True)[:TOP_USERS]
            users = ", ".join(f"{user.user} {held(user)}" for user in top)
            load = f"{used if self._knows_use else '?'}/{total}{'+' if unlimited else ''}"
            return [title, load if self._inventory.sees_hosts else "?", users]

        rows = [
            row("GPU hosts", self._hosts, lambda user: user.cpus_on_gpu_hosts or 0),
            row("all hosts", self._all, lambda user: user.cpus),
        ]
        return _table(
            ["CPUS ON", "IN USE", "TOP USERS"], rows if self._inventory.sees_hosts else rows[1:]
        )

    def _quotas(self) -> Iterator[str]:
        if rows := [
            [q.name, q.resource, f"{q.used or '?'}/{q.limit}"] for q in self._inventory.quotas
        ]:
            yield _table(["QUOTA", "ON", "IN USE"], rows)

    def _job(self) -> Iterator[str]:
        if not (request := self._request):
            return
        name = values.printable(request.name)
        lines = [f"Hosts that fit {name} ({report.resources(request.resources)})"]
        for when in self._times:
            names = self._fitting(when)
            rest = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
            lines.append(
                f"{when}: {values.printable(', '.join(names[:MAX_NAMED])) or 'none'}{rest}"
            )
        yield "\n".join(lines)

    def _fitting(self, when: str) -> list[str]:
        return [name for name, match in self._matches.items() if match.fits == when]


def _load(nodes: Sequence[Node]) -> dict[str, object]:
    return {
        "in_use": sum(node.cpus_used for node in nodes),
        "total": sum(node.cpus or 0 for node in nodes),
        "hosts_without_limit": [node.name for node in nodes if node.cpus is None],
    }


def _table(header: list[str], rows: list[list[str]]) -> str:
    return tables.table(header, [list(map(values.printable, row)) for row in rows])
