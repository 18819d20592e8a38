"""Write the job script for bsub."""
