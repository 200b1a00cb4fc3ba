"""The version of harness-lab, where any floor can import it."""

__version__ = "0.3.0"
