"""Where a scheduler's commands run: here, or over ssh."""
