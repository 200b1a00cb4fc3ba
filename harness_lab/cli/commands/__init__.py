"""One module for each command, with a `command` in it. Heavy imports wait inside its function."""
