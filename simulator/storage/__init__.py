"""The namenode's own `BlockManager`, driven in virtual time by datanodes that hold no data."""
