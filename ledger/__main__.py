"""`python -m ledger` is the flops-ledger command."""

from ledger.cli import run_cli

run_cli()
