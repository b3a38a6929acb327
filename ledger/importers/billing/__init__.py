"""What a whole programme has spent each month, from Slurm's accounting or from invoices."""
