"""Write a run as one file, and read such a file safely."""
