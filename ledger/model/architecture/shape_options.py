"""Optional shape inputs: experts, latent attention, local attention and less common features."""

from ledger.compiler import Input, ModelModule, Section, UnusedInputRule, ValidationRule
from ledger.compiler.constraints import LENGTH_CONSTRAINT, ValueConstraint, accept_choice, accept_count, accept_size
from ledger.compiler.declarations import declare_annotations, declare_upper_bound_rule
from ledger.expressions.units import COUNT, LENGTH, PARAMETERS, TOKENS
from ledger.model.architecture.shape import (
    LAYER_COUNT_CONSTRAINT,
    PARAMETER_COUNT_CONSTRAINT,
    SIZE_CONSTRAINT,
    TOKEN_COUNT_CONSTRAINT,
)

_HAS_EXPERT_INPUTS = "COUNTA(expert_count,experts_active,expert_width,shared_expert_width,expert_layers)>0"
_HAS_LOCAL_ATTENTION_INPUTS = "COUNTA(local_kind,local_window,local_layers)>0"

EXTRAS = Section(
    "Less common model features",
    [
        Input(
            "trained_tokens",
            "Already trained on",
            key="model.trained_tokens",
            constraint=TOKEN_COUNT_CONSTRAINT,
            unit=TOKENS,
            note="For an existing checkpoint. They count in its Chinchilla check, and cost nothing.",
        ),
        Input(
            "given_active_parameters",
            "Active parameters",
            key="model.active_parameters",
            constraint=PARAMETER_COUNT_CONSTRAINT,
            unit=PARAMETERS,
            note="With a parameter count: those that one token uses. Blank means all.",
        ),
        Input(
            "learned_positions",
            "Learned positions",
            key="model.learned_positions",
            constraint=ValueConstraint("length", 0, 1e9),
            unit=LENGTH,
            note="Rows of a learned position table. Blank for rotary or no positions.",
        ),
        Input(
            "mtp_layers",
            "Multi-token-prediction layers",
            key="model.mtp_layers",
            constraint=accept_count(0, 100),
            unit=COUNT,
            note="Each adds a block and an output head to the FLOPs, and nothing to the parameter count.",
        ),
    ],
    rules=[
        ValidationRule(
            input_name="given_active_parameters",
            violation_condition="AND(ISNUMBER(given_active_parameters),given_active_parameters>given_parameters)",
            message="must come with a parameter count that is at least as large",
            code="exceeds_related_input",
        ),
    ],
)

EXPERTS = Section(
    "Experts",
    [
        Input(
            "expert_count",
            "Routed experts",
            key="model.experts.count",
            constraint=accept_count(1, 1e7),
            unit=COUNT,
            note="In each expert layer.",
            required=_HAS_EXPERT_INPUTS,
        ),
        *declare_annotations("model.experts"),
        Input(
            "experts_active",
            "Active experts",
            key="model.experts.active",
            constraint=accept_count(1, 1e7),
            unit=COUNT,
            note="Routed experts that one token uses.",
            required=_HAS_EXPERT_INPUTS,
        ),
        Input(
            "expert_width",
            "Expert width",
            key="model.experts.width",
            constraint=SIZE_CONSTRAINT,
            unit=COUNT,
            note="The inner size of one routed expert.",
            required=_HAS_EXPERT_INPUTS,
        ),
        Input(
            "shared_expert_width",
            "Shared width",
            key="model.experts.shared_width",
            constraint=accept_size(0, 1e7),
            unit=COUNT,
            note="The inner sizes of the shared experts, added up.",
        ),
        Input(
            "expert_layers",
            "Expert layers",
            key="model.experts.layers",
            constraint=LAYER_COUNT_CONSTRAINT,
            unit=COUNT,
            note="The rest have a dense MLP. Blank means every layer.",
        ),
    ],
    rules=[
        declare_upper_bound_rule("experts_active", "expert_count", "routed experts"),
        declare_upper_bound_rule("expert_layers", "layers", "model's layers"),
    ],
)

LATENT_ATTENTION = Section(
    "Latent attention",
    [
        Input(
            "kv_rank",
            "Key-value rank",
            key="model.latent_attention.kv_rank",
            constraint=SIZE_CONSTRAINT,
            unit=COUNT,
            note="The size of the compressed keys and values.",
            required="COUNTA(rope_dim)>0",
        ),
        *declare_annotations("model.latent_attention"),
        Input(
            "query_rank",
            "Query rank",
            key="model.latent_attention.q_rank",
            constraint=SIZE_CONSTRAINT,
            unit=COUNT,
            note="Blank when queries are not compressed.",
        ),
        Input(
            "rope_dim",
            "Rotary size",
            key="model.latent_attention.rope_dim",
            constraint=accept_count(0, 1e7),
            unit=COUNT,
            note="The part of the head size that carries positions.",
            required="COUNTA(kv_rank)>0",
        ),
        Input(
            "value_dim",
            "Value head size",
            key="model.latent_attention.value_dim",
            constraint=SIZE_CONSTRAINT,
            unit=COUNT,
            note="Blank means the head size.",
        ),
    ],
    rules=[declare_upper_bound_rule("rope_dim", "head_dim", "head size")],
)

LOCAL_ATTENTION = Section(
    "Local attention",
    [
        Input(
            "local_window",
            "Window",
            key="model.local_attention.window",
            constraint=LENGTH_CONSTRAINT._replace(minimum=1),
            unit=LENGTH,
            note="How far a local layer looks back.",
            required=_HAS_LOCAL_ATTENTION_INPUTS,
        ),
        *declare_annotations("model.local_attention"),
        Input(
            "local_kind",
            "Kind of window",
            key="model.local_attention.kind",
            constraint=accept_choice("sliding", "chunked"),
            note="A chunked layer attends only within its own chunk. Blank means sliding.",
        ),
        Input(
            "local_layers",
            "Local layers",
            key="model.local_attention.layers",
            constraint=LAYER_COUNT_CONSTRAINT,
            unit=COUNT,
            note="The rest attend to the whole sequence. Blank means every layer.",
        ),
    ],
    rules=[
        declare_upper_bound_rule("local_layers", "layers", "model's layers"),
    ],
)

UNUSED_INPUT_RULES = [
    UnusedInputRule(
        ["local_kind", "local_layers", "local_window"],
        condition="local_window>=MAX(phase_span,overhead_span)",
        reason="no sequence is longer than the window",
        label="Local attention",
        is_inline_only=True,
    )
]

MODULE = ModelModule([EXTRAS, EXPERTS, LATENT_ATTENTION, LOCAL_ATTENTION], unused_input_rules=UNUSED_INPUT_RULES)
