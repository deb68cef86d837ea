"""What clients and servers tell each other. Each message travels as a JSON array.

These are named tuples because commands load this module, and it must import quickly.
"""

from typing import Any, NamedTuple, Self

from minidoop.protocol.status import FileStatus

RPC_PREFIX = "/rpc/v1/"
FIRST_WINDOW, LARGEST_WINDOW = 16, 512
"""How many blocks a reader locates at a time; the number grows as it reads on."""


class Entry(NamedTuple):
    """A `FileStatus`, followed by what only the namenode knows."""

    path: str
    is_dir: bool
    length: int
    replication: int
    block_size: int
    modified_ms: int
    accessed_ms: int
    mode: int
    owner: str
    group: str
    id: int
    children: int

    @property
    def status(self) -> FileStatus:
        return FileStatus(*self[:-2])


class Address(NamedTuple):
    """A datanode. Its `id` belongs to its directory, and outlives its port."""

    id: str
    name: str
    url: str
    host: str
    rack: str
    directory: str


class Block(NamedTuple):
    id: int
    stamp: int
    length: int
    crc: int
    """Of all its bytes."""
    tail_crc: int
    """Of the bytes after its last full chunk."""


class LocatedBlock(NamedTuple):
    block: Block
    offset: int
    nodes: tuple[Address, ...]
    """Best first."""
    corrupt: bool
    """No sound replica is known, so `nodes` are those that hold a corrupt one."""
    grant: str

    @classmethod
    def decode(cls, fields: list[Any]) -> Self:
        block, offset, nodes, corrupt, grant = fields
        return cls(Block(*block), offset, tuple(map(Address._make, nodes)), corrupt, grant)


class LocatedFile(NamedTuple):
    entry: Entry
    blocks: list[LocatedBlock]

    @classmethod
    def decode(cls, fields: list[Any]) -> Self:
        return cls(Entry(*fields[0]), [LocatedBlock.decode(block) for block in fields[1]])


class Placement(NamedTuple):
    """A signed permission to write one block to these datanodes."""

    block_id: int
    stamp: int
    base_stamp: int
    """With `base_length`, the committed replica that an append extends; zero for a new block."""
    base_length: int
    urls: tuple[str, ...]
    grant: str

    @classmethod
    def decode(cls, fields: list[Any]) -> Self:
        block_id, stamp, base_stamp, base_length, urls, grant = fields
        return cls(block_id, stamp, base_stamp, base_length, tuple(urls), grant)


class Lease(NamedTuple):
    id: str
    length: int
    """Of the file, before anything is written."""
    block_size: int
    renew_s: float
    grant_s: float
    """How long a placement's grant lasts."""
    blocks_left: int
    last: LocatedBlock | None = None
    """The block that a truncation cuts."""
    extended: Block | None = None
    """The block that an append extends."""

    @classmethod
    def decode(cls, fields: list[Any]) -> Self:
        lease = cls(*fields)
        last, extended = fields[-2:]
        return lease._replace(
            last=last and LocatedBlock.decode(last), extended=extended and Block(*extended)
        )


class Piece(NamedTuple):
    """Describes a run of a block's bytes on its way down a pipeline."""

    placement: Placement
    offset: int
    length: int
    seed_crc: int
    """Of the block's bytes between the last chunk edge and `offset`."""
    crcs: list[int]
    last: bool


class WrittenBlock(NamedTuple):
    block: Block
    node_ids: list[str]


class Receipt(NamedTuple):
    """What one node of a pipeline did with a request."""

    url: str
    node_id: str
    failure: str = ""


class NodeReport(NamedTuple):
    address: Address
    live: bool
    reported: bool
    writable: bool
    service: str
    """`Normal`, `Decommission in progress` or `Decommissioned`."""
    capacity: int
    used: int
    remaining: int
    blocks: int
    silent_s: float
    pid: int = 0


class ClusterReport(NamedTuple):
    cluster_id: str
    safe_mode: str
    """Why changes are refused; empty if they are not."""
    starting: bool
    under_replicated: int
    with_corrupt_replicas: int
    missing: int
    pending_deletion: int
    unknown_blocks: int
    copied_bytes: int
    nodes: list[NodeReport]

    @classmethod
    def decode(cls, fields: list[Any]) -> Self:
        nodes = [NodeReport(Address(*node[0]), *node[1:]) for node in fields[-1]]
        return cls._make([*fields[:-1], nodes])
