"""The side of a job that runs in the user's process: it plans, supervises and commits."""
