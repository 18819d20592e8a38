"""Code that each Python of a job runs as it starts, under the package name `_packjob`.

It runs on Python 3.6 too, and imports only what Python has loaded already.
"""
