"""Explain why a unit waits or has failed, and what to type next."""
