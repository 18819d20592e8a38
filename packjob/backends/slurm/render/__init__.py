"""Write the batch script for sbatch."""
