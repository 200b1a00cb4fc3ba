"""The proxy in front of a whole command in any language, for `watch --proxy` and `replay`."""
