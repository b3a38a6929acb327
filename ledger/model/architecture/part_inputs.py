"""The input columns of a model part, and the part kinds to which each applies."""

from typing import Any

from ledger.compiler import Input, UnusedInputRule, ValidationRule
from ledger.compiler.constraints import (
    BOOLEAN_CONSTRAINT,
    LENGTH_CONSTRAINT,
    ValueConstraint,
    accept_choice,
    accept_count,
    accept_size,
)
from ledger.compiler.declarations import declare_upper_bound_rule
from ledger.expressions.units import COUNT, TEXT
from ledger.model.architecture.shape import SIZE_CONSTRAINT

PART_KINDS = ("attention", "recurrent", "mlp", "scores", "matrix", "lookup")
RECURRENCE_RULES = ("linear", "mamba2", "delta", "kda", "mamba1")
_KINDS_WITH_HEADS, _ATTENTION_KINDS = ("attention", "recurrent", "scores"), ("attention", "scores")
_COUNT_CONSTRAINT = accept_count(1, 1e7)
_KINDS_BY_INPUT_NAME: dict[str, tuple[str, ...]] = {}


def _build_choice_condition(cell: str, *choices: str) -> str:
    """Return the condition that `cell` equals one of `choices`. An error value in `cell` does not propagate."""
    return "+".join(f'COUNTIF({cell},"{choice}")' for choice in choices) + ">0"


def _declare_dimension(
    name: str,
    label: str,
    kinds: tuple[str, ...],
    note: str,
    constraint: ValueConstraint = SIZE_CONSTRAINT,
    **fields: Any,
) -> Input:
    """Return the input column `name`, and register in `_KINDS_BY_INPUT_NAME` that it applies to the part `kinds`."""
    _KINDS_BY_INPUT_NAME[name] = kinds
    unit = TEXT if constraint.kind == "choice" else COUNT
    return Input(name, label, key=name, constraint=constraint, unit=unit, note=note, visible_with=[name], **fields)


_HAS_HEADS = _build_choice_condition("@kind", *_KINDS_WITH_HEADS)
_IS_MLP, _IS_RECURRENT = _build_choice_condition("@kind", "mlp"), _build_choice_condition("@kind", "recurrent")
DIMENSION_INPUTS = [
    _declare_dimension(
        "heads",
        "Heads",
        _KINDS_WITH_HEADS,
        "Of a recurrent part, its value heads.",
        _COUNT_CONSTRAINT,
        required=_HAS_HEADS,
    ),
    _declare_dimension(
        "kv_heads",
        "KV heads",
        ("attention", "recurrent"),
        "Of a recurrent part, its key heads or groups. Blank means the heads.",
        _COUNT_CONSTRAINT,
    ),
    _declare_dimension(
        "key_dim",
        "Key size",
        _KINDS_WITH_HEADS,
        "Of one head, with any rotary part. In Mamba, the state size.",
        required=_HAS_HEADS,
    ),
    _declare_dimension(
        "value_dim", "Value size", _KINDS_WITH_HEADS, "Of one head. Blank means the key size.", accept_size(0, 1e7)
    ),
    _declare_dimension(
        "width", "MLP width", ("mlp",), "The inner size of the MLP, or of one expert.", required=_IS_MLP
    ),
    _declare_dimension(
        "experts",
        "Experts",
        ("mlp",),
        "Routed experts. Shared ones are a part of their own.",
        _COUNT_CONSTRAINT,
        required="COUNTA(@active,@latent_width)>0",
    ),
    _declare_dimension(
        "active",
        "Active experts",
        ("mlp",),
        "Those that one token uses.",
        _COUNT_CONSTRAINT,
        required="COUNTA(@experts)>0",
    ),
    _declare_dimension(
        "latent_width", "Latent width", ("mlp",), "For experts that work on a narrower copy of the token."
    ),
    _declare_dimension(
        "gate",
        "Gate",
        ("attention", "mlp"),
        "Attention: an output gate, by default none. MLP: three matrices, by default as the model says.",
        BOOLEAN_CONSTRAINT,
    ),
    _declare_dimension(
        "rule",
        "Rule",
        ("recurrent",),
        "How its state is updated.",
        accept_choice(*RECURRENCE_RULES),
        required=_IS_RECURRENT,
    ),
    _declare_dimension(
        "conv", "Convolution taps", ("recurrent",), "Of its short convolution. Blank means none.", accept_count(0, 1000)
    ),
    _declare_dimension(
        "rank",
        "Rank",
        ("recurrent",),
        "For kda, that of its gates. For mamba1, that of its time step.",
        required=_build_choice_condition("@rule", "kda", "mamba1"),
    ),
    _declare_dimension(
        "q_rank", "Query rank", ("attention",), "For latent attention. Blank when queries are not compressed."
    ),
    _declare_dimension(
        "kv_rank", "Key-value rank", ("attention",), "For latent attention.", required="COUNTA(@rope_dim)>0"
    ),
    _declare_dimension(
        "rope_dim",
        "Rotary size",
        ("attention",),
        "For latent attention: the part of the key that carries positions.",
        accept_count(0, 1e7),
        required="COUNTA(@kv_rank)>0",
    ),
    _declare_dimension(
        "kv",
        "Keys and values",
        ("attention",),
        "It projects both, one that serves as both, or none, as it reuses an earlier layer's. Blank means both.",
        accept_choice("both", "one", "none"),
    ),
    _declare_dimension(
        "window",
        "Window",
        _ATTENTION_KINDS,
        "The most keys that a query reads: a sliding window, or the k of top-k.",
        LENGTH_CONSTRAINT._replace(minimum=1),
        required="COUNTA(@window_kind)>0",
    ),
    _declare_dimension(
        "window_kind", "Kind of window", _ATTENTION_KINDS, "Blank means sliding.", accept_choice("sliding", "chunked")
    ),
    _declare_dimension(
        "stride",
        "Stride",
        _ATTENTION_KINDS,
        "Tokens that are compressed into one key. Blank means 1.",
        _COUNT_CONSTRAINT,
    ),
    _declare_dimension("rows", "Rows", ("matrix", "lookup"), "Blank means the model's width.", accept_size(1, 1e10)),
    _declare_dimension("columns", "Columns", ("matrix", "lookup"), "Blank means the model's width."),
]


def _declare_inapplicable_input_rule(kind: str) -> ValidationRule:
    """Return the rule that rejects a part of `kind` with a value in a column that does not apply to that kind."""
    applicable_names = [name for name, kinds in _KINDS_BY_INPUT_NAME.items() if kind in kinds]
    filled_count = f"COUNTA(@{DIMENSION_INPUTS[0].name}:@{DIMENSION_INPUTS[-1].name})"
    return ValidationRule(
        input_name="kind",
        violation_condition=f'AND(@kind="{kind}",{filled_count}>COUNTA(@{",@".join(applicable_names)}))',
        message=f"is {kind}, which takes only {', '.join(applicable_names)}",
        code="inapplicable_input",
    )


DIMENSION_RULES = [
    *map(_declare_inapplicable_input_rule, PART_KINDS),
    declare_upper_bound_rule("@kv_heads", "@heads", "heads"),
    declare_upper_bound_rule("@active", "@experts", "experts"),
    declare_upper_bound_rule("@rope_dim", "@key_dim", "key size"),
]
UNUSED_DIMENSION_RULES = [
    UnusedInputRule(
        ["part_kv_heads", "part_kv"],
        condition="ISNUMBER(@kv_rank)",
        reason="latent attention has its key-value rank instead",
        label="The entry for KV heads, or for keys and values",
    ),
    UnusedInputRule(
        ["part_kv_heads"], condition='OR(@rule="mamba1",@kv="none")', reason="this part has no key heads of its own"
    ),
    UnusedInputRule(
        ["part_rank"], condition='AND(@rule<>"kda",@rule<>"mamba1")', reason="only kda and mamba1 have one"
    ),
]
