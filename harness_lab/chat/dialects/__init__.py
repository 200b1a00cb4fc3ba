"""One file for each dialect. Each declares a `DIALECT`, which `chat.registry` finds."""
