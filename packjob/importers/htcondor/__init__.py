"""Submit files and job ads, read as HTCondor reads them."""
