"""Budget the compute for training a language model."""

# Lazy, so that each command imports only the modules that it uses.
lazy from ledger.api.comparison import compare
lazy from ledger.api.estimates import estimate
lazy from ledger.api.forecasts import forecast
lazy from ledger.api.plan import Plan, load
lazy from ledger.api.sweeps import sweep
lazy from ledger.errors import InputError

__all__ = ["InputError", "Plan", "compare", "estimate", "forecast", "load", "sweep"]
