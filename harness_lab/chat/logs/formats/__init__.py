"""One file for each log format. Each declares a `FORMAT`, which `logs.conversations` finds."""
