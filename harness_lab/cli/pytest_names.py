"""What the pytest plugin and a replayed test agree on. Every pytest run imports this."""

UPDATE_FLAG = "--harness-lab-update"
REPLAY_MARKER = "harness_lab_replay"
# Set in the contained process in which a marked test really runs, to a file of the user's turns.
REPLAYED_VARIABLE = "HARNESS_LAB_REPLAYED_TEST"
