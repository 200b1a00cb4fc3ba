"""The checkout bench: a shopping list goes through five layers to a total with tax."""

from harness_lab.demos.checkout.assembly import checkout_bench

bench = checkout_bench()
