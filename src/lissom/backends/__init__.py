"""Where rows live. A backend only supplies partitions; the engine gets the same shards from all of them."""

from lissom.backends.partitions import InMemory, Partitions, add, total
from lissom.backends.shards import DataShard, DataShards, blocks_of
from lissom.backends.sources import open_partitions
from lissom.backends.stream import watched

__all__ = [
    "DataShard",
    "DataShards",
    "InMemory",
    "Partitions",
    "add",
    "blocks_of",
    "open_partitions",
    "total",
    "watched",
]
