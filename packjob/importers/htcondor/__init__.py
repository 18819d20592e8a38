"""Read submit files and job ads as HTCondor does."""
