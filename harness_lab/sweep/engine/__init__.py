"""One trial from end to end: calibration, plan, injection, score and results."""
