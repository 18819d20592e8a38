"""Lock a project's dependencies, and build an image from the lock."""
