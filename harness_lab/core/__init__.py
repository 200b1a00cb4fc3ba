"""Values, records, files and their migrations: what every other package works with."""

import os

# With a separator at its end, so that it can tell our own files by their paths.
PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
