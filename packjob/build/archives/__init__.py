"""Read packages and layers as sequences of files, with no owner, time or umask."""
