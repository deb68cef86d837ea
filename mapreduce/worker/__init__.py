"""The side of a job that runs its tasks, in a worker process or, in uber mode, in the driver."""
