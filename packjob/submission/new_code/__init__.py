"""Give the unfinished units of a run today's code, for `retry --new-code`."""
