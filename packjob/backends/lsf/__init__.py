"""LSF, through its command-line tools."""
