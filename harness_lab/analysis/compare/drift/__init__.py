"""Compares runs of other cases: describes each run by general features, and tests which differ."""
