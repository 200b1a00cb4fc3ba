"""Renders results and diagnoses. Nothing here runs a harness to score it."""
