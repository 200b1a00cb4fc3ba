"""Makes a bench of a recording and its command, for `sweep RECORDING -- COMMAND`."""
