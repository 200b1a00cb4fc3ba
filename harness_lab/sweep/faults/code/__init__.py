"""Code faults: slips in the source of the steps themselves, made in memory."""
