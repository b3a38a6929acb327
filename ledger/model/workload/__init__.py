"""The workload: phases and overheads, from their inputs to the GPU-hours of each line."""
