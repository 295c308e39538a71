from secagg_bench.protocol.unmask import unmask
from tests.protocol.helpers import play, sum_of


def attack(parameters, stand_in=None, colluders=(), **options):
    """The round, and the groups whose sums it learns. Every sum is checked against the truth."""
    record = play(parameters, stand_in=stand_in, colluders=frozenset(colluders), **options)
    if record.total is not None:
        assert record.total.tolist() == sum_of(parameters, record.contributors)
    sums = unmask(record.wire, record.loot)
    for part in sums:
        assert part.total.tolist() == sum_of(parameters, part.clients)
    return record, [part.clients for part in sums]


def singly(clients):
    return [(client,) for client in clients]
