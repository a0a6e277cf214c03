"""`python -m benchlake`."""

import sys
from pathlib import Path

# `-m` puts the working folder first on the path, where a user's `polars.py` would stand in for the library.
if Path(sys.path[0]) == Path.cwd() != Path(__file__).parent.parent:
    del sys.path[0]

from benchlake.cli import main

if __name__ == "__main__":
    main()
