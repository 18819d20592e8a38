"""From dependency files to packjob.lock, and from the lock back to the files that it pins."""
