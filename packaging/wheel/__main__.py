"""Runs the xjit command, which lies beside this file. There is no Python API."""

import os
import signal
import sys


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would inherit that.
    os.execv(os.path.join(os.path.dirname(__file__), "xjit"), ["xjit", *sys.argv[1:]])


if __name__ == "__main__":
    main()
