"""What the command `premia` and `python -m premia` run."""

import atexit
import gc
import os
import sys


def main() -> None:
    # uv installs no bytecode, which saves 0.3 GB. Unless Python may keep what it compiles, every start is slow.
    sys.dont_write_bytecode = False
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # Spares the last search for garbage, which takes a quarter of a second once the libraries are loaded.
    atexit.register(gc.freeze)
    from premia import cli

    cli.main()


if __name__ == "__main__":
    main()
