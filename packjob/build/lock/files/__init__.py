"""Parsers for dependency files. Each gives quick `statements` and complete `requirements`."""
