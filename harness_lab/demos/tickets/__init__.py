"""The tickets bench: a help desk's triage, on `harness_lab.workflow`."""

from harness_lab.demos.tickets.assembly import tickets_bench

bench = tickets_bench()
