"""The checkout bench with its contracts taken away, as a TARGET.

harness-lab advise experiments/checkout_unchecked.py
"""

from harness_lab.demos.checkout.assembly import checkout_bench

bench = checkout_bench(contracts=())
