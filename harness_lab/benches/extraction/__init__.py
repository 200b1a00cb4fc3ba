"""The extraction bench: an audited batch job that reads contract texts into SQLite."""

from harness_lab.benches.extraction.assembly import extraction_bench

bench = extraction_bench()
