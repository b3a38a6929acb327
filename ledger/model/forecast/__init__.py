"""The actuals of a running job, and the forecast that is derived from them."""
