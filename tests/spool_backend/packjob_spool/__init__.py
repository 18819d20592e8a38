"""A backend that runs a batch's jobs one after another, as detached processes."""
