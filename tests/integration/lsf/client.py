"""Each of the stand-in's commands: asks the cluster, and prints its answer."""

import json
import os
import socket
import sys

address, program, *words = sys.argv[1:]
stdin = sys.stdin.read() if program == "bsub" else ""
with socket.socket(socket.AF_UNIX) as connection:
    connection.connect(address)
    connection.sendall(json.dumps([program, words, stdin, os.getcwd(), dict(os.environ)]).encode())  # noqa: PTH109
    connection.shutdown(socket.SHUT_WR)
    code, text = json.load(connection.makefile())
print(text, file=sys.stderr if code else sys.stdout)
sys.exit(code)
