"""Records a program that was not edited, and makes runs of what was recorded."""
