"""A thin front on the checkout bench; the same as `harness-lab assemble`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    if not __package__:
        # Run as a script, this folder is first on the path, where the package's parent belongs.
        sys.path[0] = str(Path(__file__).resolve().parent.parent)

    from harness_lab.cli.main import main

    main(["assemble", *sys.argv[1:]], prog_name="harness-lab")
