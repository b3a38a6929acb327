"""The accelerator catalog, the cluster and its peak FLOP/s."""
