"""Shorthand syntax: a scalar in place of a mapping sets its primary key, so `mfu: 40%` is `mfu: {base: 40%}`."""

import re
from collections.abc import Mapping
from typing import Any

from ledger.model.cost.prices import DEFAULT_CURRENCY
from ledger.model.ranges import TYPICAL
from ledger.scenario.quantities import ParseError, split_price

_SHORTHAND_KEYS = {
    **dict.fromkeys(("mfu", "goodput", "tokens_per_gpu_second", "speed_achieved", "goodput_achieved"), "base"),
    "rl_speed": "base",
    **dict.fromkeys(("hardware", "stated_for", "measured_on"), "accelerator"),
    **{"price": "per_gpu_hour", "contingency": "share", "limits": "budget", "commitment": "gpus"},
    **{"allocation": "unit", "experts": "count", "local_attention": "window", "latent_attention": "kv_rank"},
}


def get_shorthand_key(block_key: str) -> str:
    """Return the key that a scalar under `block_key` sets, or "" if that block has no shorthand."""
    return _SHORTHAND_KEYS.get(block_key, "")


def _is_typical(value: Any) -> bool:
    return str(value).strip().lower() == TYPICAL


def expand_shorthand(key: str, value: Any) -> dict[str, Any]:
    """Return the mapping that the scalar `value` abbreviates under `key`."""
    if key == "model":
        return {"config" if str(value).lower().endswith(".json") else "preset": value}
    if key == "price":
        amount, currency = split_price(value)
        return {"per_gpu_hour": amount} | ({"currency": currency} if currency else {})
    if key == "contingency" and (percentile_match := re.fullmatch(r"[Pp](\d\d)", str(value).strip())):
        return {"confidence": f"{percentile_match[1]}%"}
    if key in ("mfu", "goodput") and _is_typical(value):
        return dict.fromkeys(("base", "low", "high"), value)
    return {get_shorthand_key(key): value}


def merge_shorthand(key: str, old_value: Any, value: Any) -> Any:
    """Return the new value of `key` when `value` overrides `old_value`.

    A scalar preserves the block's other keys, except that a model is replaced entirely.
    """
    if (
        old_value is None
        or value is None
        or isinstance(value, dict | list)
        or not get_shorthand_key(key)
        or isinstance(old_value, list)
    ):
        return value
    if not isinstance(old_value, dict) and key != "price" and not _is_typical(old_value):
        return value
    block = old_value if isinstance(old_value, dict) else expand_shorthand(key, old_value)
    replaced_keys = ("share", "confidence") if key == "contingency" else ()  # mutually exclusive
    return {
        name: existing_value for name, existing_value in block.items() if name not in replaced_keys
    } | expand_shorthand(key, value)


def check_price_currency(data: Mapping[str, Any], old_price: Any) -> None:
    """Raise ParseError if the price in `data` changes the currency of `old_price` and the plan has other amounts.

    Currencies are not converted, so the change would only relabel those amounts.
    """
    prices = (
        price if isinstance(price, dict) else expand_shorthand("price", price) for price in (old_price, data["price"])
    )
    old_currency, new_currency = (str(price.get("currency") or DEFAULT_CURRENCY).upper() for price in prices)
    limits = data.get("limits")
    has_budget = limits.get("budget") if isinstance(limits, dict) else limits
    if old_currency != new_currency and (data.get("commitment") or data.get("costs") or has_budget):
        message = f"is in {new_currency}, but the plan's other amounts are in {old_currency}, and nothing is converted."
        raise ParseError(message, code="currency_mismatch")
