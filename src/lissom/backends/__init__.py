"""Where rows live. A backend only supplies partitions; the engine gets the same shards from all of them."""

from lissom.backends.partitions import FIRST_ROW, InMemory, Partitions, Pieces, add, deferred, total
from lissom.backends.passes import Passes, watched
from lissom.backends.shards import DataShard, DataShards, blocks_of
from lissom.backends.sources import open_partitions

__all__ = [
    "FIRST_ROW",
    "DataShard",
    "DataShards",
    "InMemory",
    "Partitions",
    "Passes",
    "Pieces",
    "add",
    "blocks_of",
    "deferred",
    "open_partitions",
    "total",
    "watched",
]
