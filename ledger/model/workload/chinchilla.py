"""The Chinchilla check: training tokens per parameter, compared with the compute-optimal ratio."""

from ledger.catalog.published_models import load_published_models
from ledger.compiler import (
    POSITION,
    ConditionalText,
    DiagnosticRule,
    Formula,
    Input,
    ModelModule,
    Section,
    Table,
    TableExtension,
    UnusedInputRule,
    build_text_formula,
)
from ledger.compiler.constraints import TEXT_CONSTRAINT
from ledger.compiler.declarations import Row
from ledger.expressions.units import FLOPS, GPU_HOURS, MULTIPLE, PARAMETERS, RATIO, ROUNDED_TOKENS, TOKENS, YES_NO
from ledger.model.architecture.models import ALL_MODELS, lookup_model_column
from ledger.model.architecture.shape import PARAMETER_COUNT_CONSTRAINT, TOKEN_COUNT_CONSTRAINT
from ledger.model.lines.line_items import LINE_TABLES
from ledger.model.lines.methods import IS_PRETRAINING

_RATIO_TEXT = "[tokens_per_parameter:about] tokens per parameter (N)"
_EXPERT_MODEL_TEXT = (
    " trains on [tokens_per_parameter:about] tokens for each active multiplying parameter (N) and "
    "[tokens_per_total_parameter:about] for each parameter in all. The rule of [chinchilla_ratio] was measured on "
    "dense models, so neither figure is called optimal."
)
_OVERTRAINED_TEXT = (
    f" trains on {_RATIO_TEXT}, [chinchilla_multiple:tenths] times the compute-optimal [chinchilla_ratio]. "
    "That is usually deliberate: a smaller model trained for longer is cheaper to serve."
)
_NEAR_OPTIMAL_TEXT = f" trains on {_RATIO_TEXT}, near the compute-optimal [chinchilla_ratio]."
_UNDERTRAINED_TEXT = (
    "well under the Chinchilla rule's [chinchilla_ratio]. A smaller model on more tokens would get more from the same "
    "compute. If it continues from a checkpoint, give that checkpoint's tokens as trained_tokens."
)
_VERDICT_FORMULA = build_text_formula(
    ConditionalText(
        "pretrained",
        [
            ConditionalText("model_count>1", "[main_model_label]", "The plan"),
            ConditionalText(
                "has_experts",
                _EXPERT_MODEL_TEXT,
                ConditionalText(
                    "chinchilla_multiple>2",
                    _OVERTRAINED_TEXT,
                    ConditionalText(
                        "chinchilla_multiple<0.5",
                        f" trains on only {_RATIO_TEXT}, {_UNDERTRAINED_TEXT}",
                        _NEAR_OPTIMAL_TEXT,
                    ),
                ),
            ),
            ConditionalText(
                "N(trained_tokens)>0", " That includes the [trained_tokens:billions] tokens of its checkpoint."
            ),
        ],
        ConditionalText(
            "COUNT(by_model_ratio)>0",
            "The plan does not pre-train [main_model_label]. The table has the models that it does.",
            "The plan pre-trains no model, so the Chinchilla rule does not apply.",
        ),
    )
)


def _load_published_rows() -> list[Row]:
    return [
        {"name": run.name, "parameters": run.active_parameters, "tokens": run.tokens, "source": run.source}
        for run in load_published_models()
    ]


PRETRAINING = TableExtension(
    "phase",
    [
        Formula(
            "pretrained_tokens",
            "Tokens that pre-train its model",
            "@run_tokens",
            TOKENS,
            condition=f"IF(@on=1,{IS_PRETRAINING},FALSE)",
            fallback="0",
        ),
        Formula("pretrained_flops", "Their FLOPs", "@pretrained_tokens*@model_flops", FLOPS),
    ],
)


def _lookup_current_model(column: str) -> str:
    """Return the formula for `column` of the plan's model at the row's position."""
    return lookup_model_column(column, "@position")


_HAS_PRETRAINING_TOKENS = "N(@new_tokens)>0"
BY_MODEL = Table(
    "by_model",
    "Model by model",
    [
        Formula("name", "Model", _lookup_current_model("name")),
        Formula(
            "gpu_hours",
            "Its lines",
            "+".join(f"SUMIF({name}_model_row,@position,{name}_gpu_hours)" for name in LINE_TABLES),
            GPU_HOURS,
        ),
        Formula(
            "tokens",
            "Pre-trained on",
            f"{_lookup_current_model('trained_tokens')}+@new_tokens",
            ROUNDED_TOKENS,
            condition=_HAS_PRETRAINING_TOKENS,
            report_label="tokens",
        ),
        Formula(
            "ratio",
            "Tokens per parameter",
            f"@tokens/{_lookup_current_model('matmul_parameters')}",
            RATIO,
            condition=_HAS_PRETRAINING_TOKENS,
        ),
        Formula(
            "remark",
            "Size",
            build_text_formula(
                "[@parameters:billions] parameters",
                ConditionalText("@active_parameters<@parameters", ", [@active_parameters:billions] active"),
                ConditionalText(_HAS_PRETRAINING_TOKENS, "", ". The plan does not pre-train it"),
            ),
        ),
    ],
    working_columns=[
        POSITION,
        Formula("parameters", "Parameters", _lookup_current_model("parameters"), PARAMETERS),
        Formula("active_parameters", "Active parameters", _lookup_current_model("active_parameters"), PARAMETERS),
        Formula(
            "new_tokens",
            "Tokens of one run of each phase that pre-trains it",
            "SUMIF(phase_model_row,@position,phase_pretrained_tokens)",
            ROUNDED_TOKENS,
            report_label="tokens of its phases",
        ),
    ],
    row_count=ALL_MODELS.row_count,
    condition=f"AND(plan_ok,{ALL_MODELS.condition})",
    visible_with="other_model",
)

VERDICT = Section(
    "Chinchilla in a sentence",
    [
        Formula("pretrained", "The plan pre-trains it", "ISNUMBER(INDEX(by_model_ratio,1))", YES_NO, fallback="FALSE"),
        Formula("chinchilla_verdict", "Verdict", _VERDICT_FORMULA),
    ],
)

_MAIN_MODEL_TOKENS = "INDEX(by_model_tokens,1)"
CHINCHILLA = Section(
    "Tokens against model size",
    [
        Formula(
            "tokens_per_parameter",
            "Tokens per parameter",
            f"{_MAIN_MODEL_TOKENS}/matmul_parameters",
            RATIO,
            note="Its checkpoint's tokens and one run of each phase that pre-trains it, over N.",
            is_headline=True,
        ),
        Formula(
            "tokens_per_total_parameter",
            "Tokens per parameter, all experts counted",
            f"{_MAIN_MODEL_TOKENS}/parameters",
            RATIO,
            note="For expert models only.",
            condition="IF(pretrained,has_experts,FALSE)",
        ),
        Formula(
            "chinchilla_tokens",
            "Chinchilla tokens",
            "chinchilla_ratio*matmul_parameters",
            ROUNDED_TOKENS,
            note="The rule's tokens for a dense model of this N.",
            is_headline=True,
        ),
        Formula(
            "chinchilla_multiple",
            "Multiple of Chinchilla",
            f"{_MAIN_MODEL_TOKENS}/chinchilla_tokens",
            MULTIPLE,
            is_headline=True,
        ),
        Formula(
            "optimal_parameters",
            "Compute-optimal dense size",
            "SQRT((SUMIF(phase_model_row,1,phase_pretrained_flops)+trained_tokens*weight_flops)/6/chinchilla_ratio)",
            PARAMETERS,
            note="For the same FLOPs.",
        ),
        Formula("optimal_tokens", "Its tokens", "chinchilla_ratio*optimal_parameters", ROUNDED_TOKENS),
    ],
    condition="pretrained",
)

PUBLISHED_MODELS = Table(
    "published",
    "Published models",
    [
        Input("name", "Model", constraint=TEXT_CONSTRAINT, note="A published run."),
        Input(
            "parameters",
            "Active parameters",
            constraint=PARAMETER_COUNT_CONSTRAINT,
            unit=PARAMETERS,
            note="As published.",
        ),
        Input("tokens", "Tokens", constraint=TOKEN_COUNT_CONSTRAINT, unit=ROUNDED_TOKENS, note="As published."),
        Formula("ratio", "Tokens per parameter", "@tokens/@parameters", RATIO),
        Input("source", "Source", constraint=TEXT_CONSTRAINT, note="Where the figures were read."),
    ],
    condition="AND(COUNT(@tokens,@parameters)=2,N(@parameters)>0)",
    load_reference_rows=_load_published_rows,
)


_PLAN_LABEL = build_text_formula(
    ConditionalText("model_count>1", "[main_model_label]", "This plan"),
    ConditionalText("pretrained", "", " (not pre-trained)"),
)
RATIOS = Table(
    "ratio",
    "The plan beside published models",
    [
        Formula("name", "Model", f'IF(@position=1,{_PLAN_LABEL},INDEX(published_name,@position-1)&"")'),
        POSITION,
        Formula(
            "value",
            "Tokens per parameter",
            "IF(@position=1,N(tokens_per_parameter),INDEX(published_ratio,@position-1))",
            RATIO,
        ),
    ],
    row_count=lambda table_sizes: table_sizes["published"] + 1,
)

_LOWEST_RATIO_MODEL = "INDEX(by_model_name,MATCH(MIN(by_model_ratio),by_model_ratio,0))"
DIAGNOSTIC_RULES = [
    DiagnosticRule(
        "No model is short of tokens",
        failure_condition="MIN(by_model_ratio)<chinchilla_ratio/2",
        message=build_text_formula(
            ConditionalText("model_count>1", f"[{_LOWEST_RATIO_MODEL}]", "The plan"),
            f" trains on only [MIN(by_model_ratio):about] tokens per parameter (N), {_UNDERTRAINED_TEXT}",
        ),
        code="undertrained_model",
        condition="COUNT(by_model_ratio)>0",
    )
]
_UNUSED_TOKENS_REASON = "it counts only in the Chinchilla check of a model that the plan pre-trains"
UNUSED_INPUT_RULES = [
    UnusedInputRule(["trained_tokens"], condition="NOT(pretrained)", reason=_UNUSED_TOKENS_REASON),
    UnusedInputRule(
        ["other_model_trained_tokens"], condition="INDEX(by_model_new_tokens,@number)=0", reason=_UNUSED_TOKENS_REASON
    ),
    UnusedInputRule(["chinchilla_ratio"], condition="COUNT(by_model_ratio)=0", reason="the plan pre-trains no model"),
]

MODULE = ModelModule(
    [PRETRAINING, BY_MODEL, VERDICT, CHINCHILLA, PUBLISHED_MODELS, RATIOS], DIAGNOSTIC_RULES, UNUSED_INPUT_RULES
)
