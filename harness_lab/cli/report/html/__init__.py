"""Self-contained HTML pages, for a sweep and for diagnoses."""
