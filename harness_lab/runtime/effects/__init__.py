"""Stops a bench's run at its first effect, with the hooks of `recorder/effects/`."""
