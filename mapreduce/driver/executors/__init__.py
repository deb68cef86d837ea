"""Where attempts run: in the driver, in local processes, or on Dask."""
