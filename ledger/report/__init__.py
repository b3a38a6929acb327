"""HTML reports. Each section module converts evaluated results to blocks, and the templates render the blocks."""
