"""A small state machine built from ordinary steps."""
