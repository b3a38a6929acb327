"""Inputs for the budget, the caps and the deadline, and the section that shows the search results."""

from ledger.compiler import Input, ModelModule, Section, UnusedInputRule, ValidationRule
from ledger.compiler.constraints import DATE_CONSTRAINT, TEXT_CONSTRAINT, accept_money, accept_number
from ledger.compiler.declarations import declare_annotations, mark_optional
from ledger.expressions.units import COUNT, DATE, GPU_HOURS, MONEY
from ledger.model.cost.prices import UNITS_LABEL
from ledger.model.what_ifs.budget_search import AFFORDABLE_FORMULAS, MATCHING_PHASE_COUNT, SCALES_ALL_PHASES
from ledger.model.what_ifs.deadline_search import GPUS_FOR_DEADLINE, GPUS_FOR_MEMORY

_CAP_CONSTRAINT = accept_number(1, 1e15)

LIMITS = Section(
    "Limits",
    [
        Input(
            "budget",
            "Budget",
            key="limits.budget",
            constraint=accept_money(1, 1e15),
            unit=MONEY,
            note="Answers how many tokens fit.",
        ),
        *declare_annotations("limits"),
        *mark_optional(
            Input(
                "hours_cap",
                "Cap on the hours",
                key="limits.gpu_hours",
                constraint=_CAP_CONSTRAINT,
                unit=GPU_HOURS,
                note="The most that may be requested. The tightest limit binds.",
            ),
            Input(
                "units_cap",
                "Cap in the centre's unit",
                key="limits.units",
                constraint=_CAP_CONSTRAINT,
                unit=COUNT._replace(label=UNITS_LABEL),
                note="Such as an award of node-hours. The unit is on the Options sheet.",
                visible_with=["allocation_unit"],
            ),
        ),
        Input(
            "deadline",
            "Deadline",
            key="limits.deadline",
            constraint=DATE_CONSTRAINT,
            unit=DATE,
            note="The last day allowed. Answers how many GPUs.",
        ),
        Input(
            "sized_phase",
            "Phase to size to fit",
            key="limits.phase",
            constraint=TEXT_CONSTRAINT,
            note="Its name, or all to scale every phase alike. Blank means the first.",
        ),
    ],
    rules=[
        ValidationRule(
            input_name="sized_phase",
            violation_condition=f"IF(OR(ISBLANK(sized_phase),{SCALES_ALL_PHASES}),FALSE,{MATCHING_PHASE_COUNT}<>1)",
            message="must be the name of exactly one included phase, or all",
            code="unknown_name",
            is_deferred=True,
        ),
    ],
)

SEARCH_RESULTS = Section("What fits", [*AFFORDABLE_FORMULAS, GPUS_FOR_DEADLINE, GPUS_FOR_MEMORY])

UNUSED_INPUT_RULES = [
    UnusedInputRule(["sized_phase"], condition="NOT(has_limit)", reason="the plan has no budget or cap"),
    UnusedInputRule(
        ["hours_cap"],
        condition="hours_cap>cap_hours",
        reason="the cap in the centre's unit is tighter",
        is_inline_only=True,
    ),
    UnusedInputRule(
        ["units_cap"],
        condition="units_cap*gpu_hours_per_unit>cap_hours",
        reason="the cap on the hours is tighter",
        is_inline_only=True,
    ),
]

MODULE = ModelModule([LIMITS, SEARCH_RESULTS], unused_input_rules=UNUSED_INPUT_RULES)
