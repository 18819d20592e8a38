"""The __main__ of the agent's zip file. It runs on the job's Python, which may be as old as 3.6.

Every runtime starts the agent with the job's Python. If that is too old, the image has a second
one, and this hands over to it.
"""

import importlib
import os
import sys

# agent/protocol.py has the same values, but an old Python cannot import it.
OLDEST = (3, 8)
PYTHON = "/opt/env/lib/packjob/bin/python"
FLAGS = ["-I", "-S", "-X", "utf8"]

if __name__ == "__main__":
    if sys.version_info < OLDEST:
        os.execv(PYTHON, [PYTHON, *FLAGS, *sys.argv])
    importlib.import_module("agent.main").main()
