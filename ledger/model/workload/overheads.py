"""The overheads table: ablations, evaluation and other work outside the phases, in any `OverheadForm`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from operator import attrgetter

from ledger.compiler import (
    DiagnosticRule,
    Formula,
    Input,
    ModelModule,
    Table,
    UnusedInputRule,
    ValidationRule,
    build_text_formula,
)
from ledger.compiler.constraints import TEXT_CONSTRAINT, accept_choice
from ledger.compiler.declarations import declare_annotations
from ledger.expressions.units import DAYS, GPU_HOURS
from ledger.model.architecture.models import MODEL_INPUT
from ledger.model.lines.line_items import (
    COST,
    INCLUDE,
    IS_INCLUDED,
    OWNER_INPUT,
    OWNER_SUFFIX,
    STAGE,
    STAGE_RULES,
    LineItemAttributes,
    build_line_days,
    declare_attribute_columns,
    declare_order_columns,
)
from ledger.model.workload.overhead_forms import OVERHEAD_FORMS, OverheadForm
from ledger.model.workload.runs import RUN_COUNT, RUN_GPUS

# Each kind is a row of the cost breakdown.
OVERHEAD_KIND_LABELS = {"ablation": "Ablations", "evaluation": "Evaluation", "other": "Other overheads"}

_FORM_DESCRIPTIONS = "; or ".join(form.input_description for form in OVERHEAD_FORMS)
_SHARED_COLUMNS = ("runs", "gpus", "model")


def _build_filled_count(forms: Iterable[OverheadForm]) -> str:
    """Return the formula that counts the row's non-blank inputs of `forms`."""
    return "+".join(form.filled_input_count for form in forms)


def _select_by_form(get_formula: Callable[[OverheadForm], str]) -> str:
    """Return nested IFs that evaluate to `get_formula(form)` for the row's form."""
    *other_forms, last_form = OVERHEAD_FORMS
    formula = get_formula(last_form)
    for form in reversed(other_forms):
        if get_formula(form) != formula:
            formula = f'IF(@form="{form.name}",{get_formula(form)},{formula})'
    return formula


def _build_form_name() -> str:
    """Return the formula for the name of the first form with a non-blank input in the row, or else of the last form."""
    *other_forms, last_form = OVERHEAD_FORMS
    return (
        "".join(f'IF({_build_filled_count([form])}>0,"{form.name}",' for form in other_forms)
        + f'"{last_form.name}"'
        + ")" * len(other_forms)
    )


def _declare_mixed_form_rule(form: OverheadForm) -> ValidationRule:
    """Return the rule that rejects `form` combined with another form's inputs or with an inapplicable shared column."""
    inapplicable_counts = "".join(f"+COUNTA(@{name})" for name in _SHARED_COLUMNS if name not in form.shared_columns)
    other_form_count = _build_filled_count(other_form for other_form in OVERHEAD_FORMS if other_form is not form)
    return ValidationRule(
        input_name=form.inputs[0].name,
        violation_condition=f"AND(COUNTA(@{form.inputs[0].name})=1,{other_form_count}{inapplicable_counts}>0)",
        message="is mixed with another form"
        + "".join(f", or with {name}" for name in _SHARED_COLUMNS if name not in form.shared_columns)
        + f": give only {_FORM_DESCRIPTIONS}",
        code="conflicting_values",
    )


def _declare_form_inputs() -> Iterator[Input]:
    """Yield every form's input columns, with the run count and GPU columns before the first form that has runs."""
    run_forms = [form for form in OVERHEAD_FORMS if "runs" in form.shared_columns]
    for form in OVERHEAD_FORMS:
        if form is run_forms[0]:
            yield replace(
                RUN_COUNT,
                note="How many runs, by hours, by tokens or of RL.",
                required=f"AND({_build_filled_count(run_forms)}>0,"
                f"{_build_filled_count(candidate for candidate in OVERHEAD_FORMS if candidate not in run_forms)}=0)",
                default=1.0,
                default_requires=[item.name for candidate in run_forms for item in candidate.inputs],
            )
            yield RUN_GPUS
        yield from form.inputs


_ATTRIBUTES = LineItemAttributes(
    *(_select_by_form(attrgetter(f"attributes.{name}")) for name in LineItemAttributes._fields)
)

OVERHEADS = Table(
    "overhead",
    "Overheads",
    [
        Input("name", "Line", key="name", constraint=TEXT_CONSTRAINT, note="What the hours are for.", width=30),
        Input(
            "kind",
            "Kind",
            key="kind",
            constraint=accept_choice(*OVERHEAD_KIND_LABELS),
            note="Its line in the ladder.",
            required=True,
            default="other",
        ),
        STAGE,
        MODEL_INPUT,
        Formula(
            "gpu_hours",
            "GPU-hours",
            _select_by_form(lambda form: form.gpu_hours),
            GPU_HOURS,
            condition=IS_INCLUDED,
            width=13,
        ),
        COST,
        Formula("days", "Days", build_line_days("@gpu_hours"), DAYS, condition=IS_INCLUDED, width=9),
        *_declare_form_inputs(),
        Input(
            "when",
            "When",
            key="when",
            constraint=accept_choice("before", "after"),
            note="Blank puts ablations before the phases and the rest after them.",
            width=9,
        ),
        INCLUDE,
        OWNER_INPUT,
        *declare_annotations(),
    ],
    working_columns=[
        Formula("form", "Form", _build_form_name()),
        Formula("label", "Label", 'IF(ISBLANK(@name),"Overhead "&SUM(upto.on),@name&"")', width=30),
        *declare_order_columns(group='IF(IF(ISBLANK(@when),@kind="ablation",@when="before"),0,2)'),
        *(column for form in OVERHEAD_FORMS for column in form.working_columns),
        *declare_attribute_columns(_ATTRIBUTES),
        Formula(
            "basis",
            "Basis",
            f"{_select_by_form(lambda form: build_text_formula(form.basis))}&{build_text_formula(OWNER_SUFFIX)}",
            width=50,
        ),
    ],
    condition="@on=1",
    key="overheads",
    spare_row_count=8,
    rules=[
        ValidationRule(
            input_name=OVERHEAD_FORMS[0].inputs[0].name,
            violation_condition=f"{_build_filled_count(OVERHEAD_FORMS)}=0",
            message=f"is missing: give {_FORM_DESCRIPTIONS}",
            code="missing_overhead_size",
        ),
        *map(_declare_mixed_form_rule, OVERHEAD_FORMS),
        *(rule for form in OVERHEAD_FORMS for rule in form.rules),
        *STAGE_RULES,
    ],
    hint=f"Each line takes {_FORM_DESCRIPTIONS}.",
    verifies_formulas=True,
)

DIAGNOSTIC_RULES = [
    DiagnosticRule(
        "Ablations are budgeted",
        failure_condition='SUMIF(overhead_kind,"ablation",overhead_gpu_hours)=0',
        message=build_text_formula(
            "The plan has no ablation line. Work around the final run took 0.6 times that run for SmolLM3, "
            "1.7 times for BLOOM and 4.6 times for Olmo 3."
        ),
        code="no_ablations",
    ),
    DiagnosticRule(
        "Evaluation is budgeted",
        failure_condition='SUMIF(overhead_kind,"evaluation",overhead_gpu_hours)=0',
        message=build_text_formula(
            "The plan has no evaluation line. It took about 4% of the final run for SmolLM3 and 10% for BLOOM."
        ),
        code="no_evaluation",
    ),
]
UNUSED_INPUT_RULES = [
    *(rule for form in OVERHEAD_FORMS for rule in form.unused_input_rules),
    UnusedInputRule(["overhead_when"], condition="@stage_number>0", reason="its stage says when it runs"),
]

MODULE = ModelModule([OVERHEADS], DIAGNOSTIC_RULES, UNUSED_INPUT_RULES)
