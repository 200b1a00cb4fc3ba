"""Runs a command in containment, and answers its HTTP from a recording."""
