"""Find the units that an earlier run has already done, for --skip-done."""
