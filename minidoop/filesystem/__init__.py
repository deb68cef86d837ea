"""The interface of a file system, with the local disk and the stores that fsspec opens."""
