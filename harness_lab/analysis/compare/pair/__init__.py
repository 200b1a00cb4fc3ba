"""Walks through a new run beside a good one, and says what could explain each difference."""
