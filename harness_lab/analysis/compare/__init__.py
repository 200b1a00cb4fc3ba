"""Compares good runs with new ones, in three passes: `alignment`, `diffing`, `explaining`.

No difference disappears. Each ends as an incident, as explained by evidence, or as not judged.
"""
