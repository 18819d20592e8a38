"""List the queue's one machine, which has no GPUs, for `packjob gpus`."""

from packjob.backends.inventory import Inventory, Node, Scope, query
from packjob.backends.machines import Machine
from packjob.errors import InputError
from packjob.transport.base import Transport


def read(transport: Transport, scope: Scope) -> Inventory:
    if scope.queue:
        raise InputError("--queue: spool has only one queue. Leave the flag out.")
    cpus = int(query(transport, "nproc").output_of("nproc"))
    machine = Machine(transport.name, cpus, memory_mib=None, disk_mib=None, gpus=[])
    node = Node(
        name=machine.name,
        status="up",
        is_open=True,
        cpus=cpus,
        cpus_used=0,
        gpus=[],
        gpus_exclusive=0,
        gpus_shared=0,
        slots=[machine],
        vacancies=[machine],
    )
    return Inventory([node], allocations=[])
