"""Diagnosis with no injection: of a bench, stored traces, conversation logs or spans."""
