"""Attention FLOPs at a sequence length, under each convention."""

from ledger.compiler import Formula
from ledger.expressions.units import FLOPS_PER_TOKEN, LENGTH, Unit
from ledger.model.architecture.models import lookup_model_column

CONVENTIONS = ("full", "causal", "none")
MAX_LENGTH_WITHOUT_ATTENTION = 8192


def build_window_span(window: str) -> str:
    """Return the formula for a local layer's span in tokens: the row's `span`, capped at `window` unless that is 0."""
    return f"IF({window}>0,MIN(@span,{window}),@span)"


def select_by_convention(full: str, causal: str, convention: str) -> str:
    """Return a formula that selects `full` or `causal` by the value of `convention`, and 0 for "none"."""
    return f'IF({convention}="full",{full},IF({convention}="causal",{causal},0))'


def build_mean_causal_keys(window: str, window_kind: str) -> str:
    """Return the formula for the mean key count per query in a causal local layer, over the row's `span`.

    `window` is in tokens. `window_kind` evaluates to "chunked", or else the window is sliding.
    """
    sliding = f"{window}-{window}^2/(2*@span)"
    chunked = f"(INT(@span/{window})*{window}^2+MOD(@span,{window})^2)/(2*@span)"
    return f'IF({window_kind}="chunked",{chunked},{sliding})'


def build_attention_flops(
    global_flops: str, local_flops: str, scan_flops: str, window: str, mean_key_count: str
) -> tuple[str, str]:
    """Return the (full, causal) formulas for attention FLOPs per token over the row's `span`.

    `global_flops` and `local_flops` are per key, and `scan_flops` is per token. A local layer reads `window` keys by
    the full count and `mean_key_count` by the causal count.
    """
    return (
        f"{global_flops}*@span+{local_flops}*{window}+{scan_flops}",
        f"{global_flops}*@span/2+{local_flops}*{mean_key_count}+{scan_flops}",
    )


def declare_attention_columns(condition: str, role: str = "", convention: str = "convention") -> list[Formula]:
    """Return the attention columns for a table with a `span` column. They are 0 where `condition` is false.

    The last is `attention_flops`, per token, including any recurrent scan. They describe the row's model, unless `role`
    (such as "teacher") selects another and prefixes the column names.
    """
    model_row, name_prefix, label_prefix = (
        (f"@{role}_row", f"{role}_", f"{role}’s ") if role else ("@model_row", "", "")
    )
    global_key_flops, local_key_flops, scan_flops, window, window_kind = (
        lookup_model_column(column, model_row)
        for column in ("global_key_flops", "local_key_flops", "scan_flops", "reach", "reach_kind")
    )

    def declare_column(name: str, label: str, formula: str, unit: Unit) -> Formula:
        capitalized_label = (label_prefix + label)[0].upper() + (label_prefix + label)[1:]
        return Formula(
            name_prefix + name,
            capitalized_label,
            formula,
            unit,
            report_label=label_prefix + label,
            condition=condition,
            fallback="0",
        )

    full_formula, causal_formula = build_attention_flops(
        global_key_flops, local_key_flops, scan_flops, f"@{name_prefix}window", f"@{name_prefix}local_keys"
    )
    full_reference, causal_reference = f"@{name_prefix}full_attention", f"@{name_prefix}causal_attention"
    return [
        declare_column("window", "window", build_window_span(window), LENGTH),
        declare_column(
            "local_keys", "keys in a local layer", build_mean_causal_keys(f"@{name_prefix}window", window_kind), LENGTH
        ),
        declare_column("full_attention", "full attention FLOPs", full_formula, FLOPS_PER_TOKEN),
        declare_column("causal_attention", "causal attention FLOPs", causal_formula, FLOPS_PER_TOKEN),
        declare_column(
            "attention_flops",
            "attention FLOPs",
            select_by_convention(full_reference, causal_reference, convention),
            FLOPS_PER_TOKEN,
        ),
    ]
