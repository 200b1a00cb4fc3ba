"""Ways to get steps from code that was not written for harness-lab."""
