"""The real scheduler runs a job in virtual time, on a model of the hardware."""
