"""The real scheduler and the real block manager, driven in virtual time."""
