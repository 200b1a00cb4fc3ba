"""Where the tasks of a sweep run: in this process, in worker processes, or on a Dask cluster."""
