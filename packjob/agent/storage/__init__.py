"""Manage a job's files on the node: its working folder, outputs and checkpoints."""
