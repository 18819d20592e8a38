"""The LSF scheduler."""
