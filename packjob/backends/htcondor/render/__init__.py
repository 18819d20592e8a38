"""Write the submit file for a batch."""
