"""A cluster's census as the user reads it, and as JSON."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter

from packjob import progress
from packjob.cli import report, tables
from packjob.results import values
from packjob.runs.placing import LATER, NOW, Ask
from packjob.schedulers.census import Census, Group, Node, User

TOP_USERS = 5
MOST_NAMED = 8

_TITLES = {
    Group.FREE: "A whole GPU is free",
    Group.SHARED: "Only shared GPUs are free",
    Group.UNAVAILABLE: "Unavailable",
}
_COLUMNS = ["HOST", "MODEL", "MEMORY", "FREE", "SHARED", "STATUS", "CPUS IN USE"]


class Overview:
    def __init__(self, census: Census, ask: Ask | None) -> None:
        self._census, self._ask, self._users = census, ask, census.users()
        self._all = sorted(census.nodes, key=lambda node: values.rank(node.name))
        self._hosts = [node for node in self._all if node.gpus]
        self._verdicts = {node.name: ask.verdict(node) for node in self._all} if ask else {}

    @property
    def notes(self) -> list[str]:
        notes = list(map(values.harmless, self._census.notes))
        if not (ask := self._ask):
            return notes
        asked = ask.resources
        is_choosy = asked.gpu_memory_mib or asked.gpu_capability or ask.fit
        if not asked.gpus:
            notes.append("The job asks for no GPU. Add --gpus 1 to see which would fit.")
        elif is_choosy and any(not gpu.memory_mib for node in self._hosts for gpu in node.gpus):
            notes.append(
                "The scheduler only names some GPUs, and those are taken to fit. "
                "Describe them under `gpu_types:` in the site's file."
            )
        return notes

    def document(self, scheduler: str) -> dict[str, object]:
        job = self._ask and {
            "name": self._ask.name,
            "resources": self._ask.resources,
            **{f"hosts_{when}": self._fitting(when) for when in (NOW, LATER)},
        }
        return {
            "scheduler": scheduler,
            "hosts": list(map(self._record, self._hosts)),
            "users": self._users,
            "cpus": {"gpu_hosts": _load(self._hosts), "all_hosts": _load(self._all)},
            "job": job,
        }

    def text(self) -> str:
        return "\n\n".join([*self._groups(), self._holders(), self._cpus(), *self._job()])

    def _record(self, node: Node) -> dict[str, object]:
        return {
            "host": node.name,
            "status": node.status,
            "group": node.group,
            "gpus": len(node.gpus),
            "gpus_exclusive": node.gpus_exclusive,
            "gpus_shared": node.gpus_shared,
            "models": [
                {"model": gpu.name, "memory_mib": gpu.memory_mib, "count": count}
                for gpu, count in Counter(node.gpus).items()
            ],
            "cpus": node.cpus,
            "cpus_used": node.cpus_used,
            **(vars(self._verdicts[node.name]) if self._verdicts else {}),
        }

    def _groups(self) -> Iterator[str]:
        """The groups are cut from one table, so that their columns line up."""
        columns = _COLUMNS + ["FITS"] * bool(self._ask)
        header, *lines = _table(columns, list(map(self._row, self._hosts))).splitlines()
        for group, title in _TITLES.items():
            own = [line for line, n in zip(lines, self._hosts, strict=True) if n.group == group]
            heading = f"{title}: {progress.counted(len(own), 'host')}"
            yield "\n".join([heading, header, *own]) if own else heading

    def _row(self, node: Node) -> list[str]:
        kinds, verdict = Counter(node.gpus), self._verdicts.get(node.name)
        sizes = (
            f"{round(gpu.memory_mib / 1024, 1):g}G" if gpu.memory_mib else "-" for gpu in kinds
        )
        return [
            node.name,
            ", ".join(f"{count} x {gpu.name}" for gpu, count in kinds.items()),
            ", ".join(sizes),
            str(node.gpus_exclusive),
            str(node.gpus_shared),
            node.status,
            f"{node.cpus_used}/{'-' if node.cpus is None else node.cpus}",
            *([f"no: {verdict.lacks}" if verdict.lacks else verdict.fits] if verdict else []),
        ]

    def _holders(self) -> str:
        rows = [
            [user.user, str(user.gpus_exclusive), str(user.gpus_shared)]
            for user in self._users
            if user.gpus_exclusive or user.gpus_shared
        ]
        return (
            f"GPUs held\n{_table(['USER', 'EXCLUSIVE', 'SHARED'], rows)}"
            if rows
            else "GPUs held: 0"
        )

    def _cpus(self) -> str:
        def row(title: str, nodes: Sequence[Node], held: Callable[[User], int]) -> list[str]:
            used, total, unlimited = _load(nodes).values()
            top = sorted(filter(held, self._users), key=held, reverse=True)[:TOP_USERS]
            users = ", ".join(f"{user.user} {held(user)}" for user in top)
            return [title, f"{used}/{total}{'+' if unlimited else ''}", users]

        rows = [
            row("GPU hosts", self._hosts, attrgetter("cpus_on_gpu_hosts")),
            row("all hosts", self._all, attrgetter("cpus")),
        ]
        return _table(["CPUS ON", "IN USE", "TOP USERS"], rows)

    def _job(self) -> Iterator[str]:
        if not (ask := self._ask):
            return
        lines = [f"Hosts that fit {values.harmless(ask.name)} ({report.resources(ask.resources)})"]
        for when in (NOW, LATER):
            names = self._fitting(when)
            rest = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
            lines.append(
                f"{when}: {values.harmless(', '.join(names[:MOST_NAMED])) or 'none'}{rest}"
            )
        yield "\n".join(lines)

    def _fitting(self, when: str) -> list[str]:
        return [name for name, verdict in self._verdicts.items() if verdict.fits == when]


def _load(nodes: Sequence[Node]) -> dict[str, object]:
    return {
        "in_use": sum(node.cpus_used for node in nodes),
        "total": sum(node.cpus or 0 for node in nodes),
        "hosts_without_limit": [node.name for node in nodes if node.cpus is None],
    }


def _table(header: list[str], rows: list[list[str]]) -> str:
    return tables.table(header, [list(map(values.harmless, row)) for row in rows])
