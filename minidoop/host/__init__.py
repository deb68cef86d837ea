"""This machine: its disk, its processes and its paths."""
