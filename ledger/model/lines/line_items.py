"""The unified line table. Every phase and overhead, in any form, reduces to its GPU-hours and a few attributes.

The risk, schedule, cost and what-if modules read hours and ranges from this table.
"""

from collections.abc import Mapping
from typing import NamedTuple

from ledger.compiler import (
    POSITION,
    BlockingRule,
    ConditionalText,
    Formula,
    Input,
    ModelModule,
    Section,
    Table,
    ValidationRule,
)
from ledger.compiler.constraints import BOOLEAN_CONSTRAINT, TEXT_CONSTRAINT
from ledger.compiler.declarations import mark_optional
from ledger.expressions.units import COST_LABEL, COUNT, GPU_HOURS, GPUS, MONEY, NUMBER, PERCENT, SCIENTIFIC, TEXT, Unit

IS_INCLUDED = "AND(plan_ok,@on=1)"
LINE_TABLES = ("phase", "overhead")
INCLUDE = Input("include", "Include", key="include", constraint=BOOLEAN_CONSTRAINT, note="Blank means yes.", width=9)
STAGE, OWNER_INPUT = mark_optional(
    Input(
        "stage",
        "Stage",
        key="stage",
        constraint=TEXT_CONSTRAINT,
        note="One of the stages on the Schedule sheet. With stages, every line names one.",
        dropdown_source="stage_name",
        width=18,
    ),
    Input("owner", "Owner", key="owner", constraint=TEXT_CONSTRAINT, note="The team that answers for it.", width=14),
)
BLENDED_COST = "@covered*commitment_price+(@gpu_hours-@covered)*price_per_gpu_hour"
COST = Formula("cost", COST_LABEL, BLENDED_COST, MONEY, condition="AND(priced,@on=1)", report_label="cost", width=13)
OWNER_SUFFIX = ConditionalText("COUNTA(@owner)=1", "; owner: [@owner]")
STAGE_RULES = [
    ValidationRule(
        input_name="stage",
        violation_condition="AND(ISBLANK(@stage),staged)",
        message="must be the name of a stage",
        code="missing_value",
        is_deferred=True,
    ),
    ValidationRule(
        input_name="stage",
        violation_condition="AND(COUNTA(@stage)=1,@stage_number=0)",
        message="must be the name of a stage that the plan lists",
        code="unknown_name",
        is_deferred=True,
    ),
]

# The source of the range for a line's speed or goodput, as formula string literals.
NO_RANGE, PLAN_MFU_RANGE, PLAN_GOODPUT_RANGE, ACHIEVED_RANGE, LINE_SPECIFIC_RANGE = (
    '"none"',
    '"MFU"',
    '"plan"',
    '"achieved"',
    '"own"',
)
RL_ESTIMATE_RANGE = '"RL"'


class LineItemAttributes(NamedTuple):
    """Row formulas that define how a line's hours respond to changed assumptions. The defaults give fixed hours.

    The field names are also column names in the workbook.
    """

    speed_from: str = NO_RANGE  # any *_RANGE source; a line with a speed range also has a goodput range
    slowest: str = "1"  # lowest speed / base speed
    fastest: str = "1"  # highest speed / base speed
    goodput_from: str = NO_RANGE  # or PLAN_GOODPUT_RANGE or ACHIEVED_RANGE
    follows_training: str = "0"  # 1 if the hours are a share of the phases' hours, and scale with them
    jobs: str = "1"  # run count
    job_gpus: str = "0"  # GPUs per run; 0 for the whole cluster


_ATTRIBUTE_LABELS_AND_UNITS = {
    "speed_from": ("Range of its speed", TEXT),
    "slowest": ("Lowest speed over base", NUMBER),
    "fastest": ("Highest speed over base", NUMBER),
    "goodput_from": ("Range of its goodput", TEXT),
    "follows_training": ("Moves with training", COUNT),
    "jobs": ("Runs", COUNT),
    "job_gpus": ("GPUs of one run", GPUS),
}


def declare_attribute_columns(attributes: LineItemAttributes) -> list[Formula]:
    """Return one working column for each field of `attributes`. Every line table has these columns."""
    return [
        Formula(name, label, getattr(attributes, name), unit)
        for name, (label, unit) in _ATTRIBUTE_LABELS_AND_UNITS.items()
    ]


def declare_order_columns(group: str, chain: str = "0") -> list[Formula]:
    """Return the columns that order lines by stage, then by the formula `group` (0 to 2), then by row.

    Within a stage, lines with the same `chain` value run sequentially and sort together. Chain 0 runs independently.
    """
    return [
        Formula(
            "stage_number",
            "Its stage",
            'SUMPRODUCT(MAX((stage_name&""=@stage&"")*stage_number))',
            COUNT,
            condition="AND(@on=1,COUNTA(@stage)=1)",
            fallback="0",
        ),
        Formula("chain", "Runs end to end with", f"IF(staged,{chain},0)", COUNT),
        Formula("sort_key", "Sorts by", f"((3*@stage_number+{group})*1000+@chain)*10000+@position", SCIENTIFIC),
        Formula(
            "order",
            "Place among the lines",
            "+".join(f'COUNTIF({name}_sort_key,"<="&@sort_key)' for name in LINE_TABLES),
            COUNT,
            fallback="0",
        ),
    ]


def join_line_columns(column: str) -> str:
    """Return the names of `column` in the phase and overhead tables, comma-separated as arguments for SUM or MAX."""
    return ",".join(f"{name}_{column}" for name in LINE_TABLES)


def lookup_largest_line(column: str, result_column: str = "label") -> str:
    """Return the formula for `result_column` of the first line that has the maximum value in `column`."""
    phase, overhead = (
        f"INDEX({name}_{result_column},MATCH(MAX({name}_{column}),{name}_{column},0))" for name in LINE_TABLES
    )
    return f"IF(MAX(phase_{column})>=MAX(overhead_{column}),{phase},{overhead})"


def build_line_days(gpu_hours: str, cluster_gpus: str = "gpus", column_prefix: str = "@") -> str:
    """Return the formula for the days that a line takes to use `gpu_hours` on a cluster of `cluster_gpus`.

    `column_prefix` qualifies the line's attribute columns. Runs execute in a whole number of concurrent batches. A run
    that is larger than the cluster uses the same GPU-hours on the available GPUs.
    """
    job_count, gpus_per_job = f"{column_prefix}jobs", f"MIN({column_prefix}job_gpus,{cluster_gpus})"
    batch_count = f"ROUNDUP({job_count}/INT({cluster_gpus}/{gpus_per_job}),0)"
    return (
        f"{gpu_hours}/IF({column_prefix}job_gpus=0,{cluster_gpus},"
        f"{job_count}*{gpus_per_job}/IF({job_count}=1,1,{batch_count}))/24"
    )


def count_line_rows(table_sizes: Mapping[str, int]) -> int:
    """Return the row count of the line table: the phase and overhead rows in `table_sizes`, plus the contingency."""
    return table_sizes["phase"] + table_sizes["overhead"] + 1


def lookup_source_column(column: str, contingency_formula: str) -> str:
    """Return the formula for `column` in the line's phase or overhead row, or else `contingency_formula`."""
    overhead = f"IF(@overhead_row>0,INDEX(overhead_{column},@overhead_row),{contingency_formula})"
    return f"IF(@phase_row>0,INDEX(phase_{column},@phase_row),{overhead})"


def declare_numeric_column(name: str, label: str, formula: str, unit: Unit, condition: str | None = None) -> Formula:
    """Return a column that is 0 in spare rows and where `condition` is false, so that SUMPRODUCT can multiply it."""
    return Formula(name, label, formula, unit, condition=condition, fallback="0")


LINES = Table(
    "line",
    "Every line in order",
    [
        Formula("name", "Line", lookup_source_column("label", '"Contingency"')),
        POSITION,
        declare_numeric_column("live", "In use", "IF(@position<=line_count,1,0)", COUNT, condition="plan_ok"),
        *(
            declare_numeric_column(
                f"{name}_row",
                f"Row of {name.capitalize()}s",
                f"IF(COUNTIF({name}_order,@position)>0,MATCH(@position,{name}_order,0),0)",
                COUNT,
            )
            for name in LINE_TABLES
        ),
        declare_numeric_column("is_contingency", "Is the contingency", "IF(@position=line_count,1,0)", COUNT),
        Formula(
            "kind",
            "Kind",
            'IF(@phase_row>0,"training",IF(@overhead_row>0,LOWER(INDEX(overhead_kind,@overhead_row)),"contingency"))',
        ),
        declare_numeric_column("base_hours", "Before contingency", lookup_source_column("gpu_hours", "0"), GPU_HOURS),
        declare_numeric_column("gpu_hours", "GPU-hours", "@base_hours+@is_contingency*contingency_hours", GPU_HOURS),
        *(
            Formula(name, label, lookup_source_column(name, default), unit, fallback=default)
            for (name, (label, unit)), default in zip(
                _ATTRIBUTE_LABELS_AND_UNITS.items(), LineItemAttributes(), strict=True
            )
        ),
        declare_numeric_column("own_hours", "Of its own", "@base_hours*(1-@follows_training)", GPU_HOURS),
        declare_numeric_column("share", "Share of training", "@base_hours*@follows_training/training_hours", PERCENT),
        declare_numeric_column(
            "weight", "Its own, and its part of the shares", "@own_hours*IF(@phase_row>0,training_markup,1)", GPU_HOURS
        ),
    ],
    row_count=count_line_rows,
    condition="@live=1",
)

LINE_TOTALS = Section(
    "Lines",
    [
        Formula("phase_count", "Phases included", "SUM(phase_on)", COUNT, condition="inputs_ok", fallback="0"),
        Formula(
            "line_count", "Lines, contingency included", "phase_count+SUM(overhead_on)+1", COUNT, condition="inputs_ok"
        ),
        Formula("training_markup", "Training and its shares, over training", "1+SUM(line_share)", PERCENT),
        Formula(
            "hours_by_mfu",
            "Hours that the plan's MFU sets",
            f"SUMIF(line_speed_from,{PLAN_MFU_RANGE},line_weight)",
            GPU_HOURS,
        ),
        Formula(
            "hours_by_speed_achieved",
            "Hours that the speed achieved sets",
            f"SUMIF(line_speed_from,{ACHIEVED_RANGE},line_weight)",
            GPU_HOURS,
        ),
        Formula(
            "hours_by_own_range",
            "Hours that lines' own ranges set",
            f"SUMIF(line_speed_from,{LINE_SPECIFIC_RANGE},line_weight)",
            GPU_HOURS,
        ),
        Formula(
            "hours_by_rl_speed",
            "Hours that the estimate for RL sets",
            f"SUMIF(line_speed_from,{RL_ESTIMATE_RANGE},line_weight)",
            GPU_HOURS,
        ),
        Formula(
            "hours_by_goodput",
            "Hours that the plan's goodput sets",
            f"SUMIF(line_goodput_from,{PLAN_GOODPUT_RANGE},line_weight)",
            GPU_HOURS,
        ),
        Formula(
            "hours_by_goodput_achieved",
            "Hours that the goodput achieved sets",
            f"SUMIF(line_goodput_from,{ACHIEVED_RANGE},line_weight)",
            GPU_HOURS,
        ),
        Formula(
            "fixed_hours", "Hours that nothing moves", f"SUMIF(line_goodput_from,{NO_RANGE},line_weight)", GPU_HOURS
        ),
    ],
)

DIAGNOSTIC_RULES = [
    BlockingRule(
        "The plan has a phase",
        input_name="phase_tokens",
        failure_condition="phase_count=0",
        message="the plan needs at least one included phase.",
        code="no_phases",
    ),
    BlockingRule(
        "The schedule has room for every line",
        input_name="phase_tokens",
        failure_condition="OR(line_count>ROWS(line_position),phase_count>ROWS(outlook_position))",
        message="more lines were inserted than the schedule has room for. Switch some off, "
        "run flops-ledger export, and build the scenario again.",
        code="too_many_lines",
    ),
]

MODULE = ModelModule([LINES, LINE_TOTALS], DIAGNOSTIC_RULES)
