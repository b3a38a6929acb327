"""What-if analyses: the plan under modified inputs, and searches for inputs that satisfy a limit."""
