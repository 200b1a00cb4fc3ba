"""The extraction bench: an audited batch job that reads contract texts into SQLite."""

from harness_lab.demos.extraction.assembly import extraction_bench

bench = extraction_bench()
