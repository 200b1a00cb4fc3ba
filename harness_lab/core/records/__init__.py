"""The records of a run: steps, checks, the trace and the findings."""
