"""Stages, which run sequentially. The lines of a stage run concurrently, with their hours spread evenly over it."""

from ledger.compiler import (
    POSITION,
    BlockingRule,
    ConditionalText,
    DiagnosticRule,
    Formula,
    Input,
    ModelModule,
    Section,
    Table,
    UnusedInputRule,
    ValidationRule,
    build_text_formula,
)
from ledger.compiler.constraints import DATE_CONSTRAINT, TEXT_CONSTRAINT
from ledger.compiler.declarations import declare_annotations
from ledger.compiler.validation import LIST_FULL_ADVICE
from ledger.expressions.units import COUNT, DATE, DAYS, GPU_HOURS, GPUS, YES_NO, Unit
from ledger.model.architecture.models import declare_unique_name_rule
from ledger.model.lines.line_items import declare_numeric_column
from ledger.model.schedule.dates import build_end_date, build_start_date


def _build_constraint_day(row_prefix: str, column: str, delay_days: str) -> str:
    """Return the formula for a stage's `column` ("opens" or "closes") as a day offset.

    A stage keeps its calendar dates when the plan starts `delay_days` later.
    """
    return f"{row_prefix}has_{column}*({row_prefix}{column}-{delay_days})" if delay_days else row_prefix + column


def build_stage_end(
    row_prefix: str,
    previous_end: str,
    hours: str,
    cumulative_days: str,
    gpu_count: str,
    contingency_hours: str = "",
    delay_days: str = "",
) -> str:
    """Return the formula for the day offset at which the lines of a stage end, with `hours` on `gpu_count` GPUs.

    `row_prefix` ("@" or "span.") references the stage's row in the table `span`. `cumulative_days` has, for each line,
    its days plus those of its predecessors in its chain. `contingency_hours` run after the last stage's lines, so their
    time is reserved before that stage's end date. `delay_days` postpones the plan's start.
    """
    longest_chain_days = f"SUMPRODUCT(MAX((line_stage={row_prefix}position)*{cumulative_days}))"
    contingency_term = f"-{row_prefix}is_last*{contingency_hours}/{gpu_count}/24" * bool(contingency_hours)
    start_day = build_stage_start(row_prefix, previous_end, delay_days)
    return (
        f"MAX({start_day}+MAX({hours}/{gpu_count}/24,{longest_chain_days}),"
        f"{_build_constraint_day(row_prefix, 'closes', delay_days)}{contingency_term})"
    )


def build_stage_start(row_prefix: str, previous_end: str, delay_days: str = "") -> str:
    """Return the formula for the day offset at which a stage starts. The parameters are as in `build_stage_end`."""
    return f"MAX(N({previous_end}),{_build_constraint_day(row_prefix, 'opens', delay_days)})"


def declare_per_stage_formula(name: str, label: str, formula: str, unit: Unit, extra_condition: str = "") -> Formula:
    """Return a formula with one row per stage, for a transposed table. It is 0 unless `extra_condition` holds."""
    condition = f"AND(staged,span.live=1{f',{extra_condition}' * bool(extra_condition)})"
    return Formula(name, label, formula, unit, row_dimension="span", condition=condition, fallback="0")


def _lookup_span_column(column: str) -> str:
    """Return the formula for `column` of the table `span`, for the current row of the table `stage`."""
    return f"INDEX(span_{column},@number)"


_IS_ACTIVE = "AND(plan_ok,@on=1)"
STAGES = Table(
    "stage",
    "Stages",
    [
        Input("name", "Stage", key="name", constraint=TEXT_CONSTRAINT, note="What lines call it.", required=True),
        Input(
            "start",
            "Not before",
            key="start",
            constraint=DATE_CONSTRAINT,
            unit=DATE,
            note="Blank begins it when the stage before has ended.",
        ),
        Input(
            "end",
            "Lasts through",
            key="end",
            constraint=DATE_CONSTRAINT,
            unit=DATE,
            note="Blank ends it when its work is done. Work that takes longer raises a warning.",
        ),
        Formula(
            "first_date", "Starts", build_start_date(_lookup_span_column("begin")), DATE, condition="AND(dated,@on=1)"
        ),
        Formula(
            "last_date",
            "Ends",
            f"MAX(@first_date,{build_end_date(_lookup_span_column('end'))})",
            DATE,
            condition="AND(dated,@on=1)",
        ),
        Formula(
            "days", "Days", f"{_lookup_span_column('end')}-{_lookup_span_column('begin')}", DAYS, condition=_IS_ACTIVE
        ),
        Formula("gpu_hours", "GPU-hours", _lookup_span_column("gpu_hours"), GPU_HOURS, condition=_IS_ACTIVE),
        *declare_annotations(),
    ],
    working_columns=[
        Formula("number", "Order", "SUM(upto.on)", COUNT, fallback="0"),
        Formula("label", "Label", '@name&""'),
    ],
    condition="@on=1",
    key="stages",
    max_row_count=50,  # every variant reschedules each stage
    spare_row_count=3,
    rules=[
        ValidationRule(
            input_name="end",
            violation_condition="AND(COUNT(@start,@end)=2,@end<@start)",
            message="cannot be before the stage's start",
            code="end_before_start",
        ),
        declare_unique_name_rule("stage"),
    ],
    hint="They run in order, and each line names one. Dates and hours here are without contingency.",
    visible_with="stage",
)


def _lookup_input_column(column: str) -> str:
    """Return the formula for `column` of the input table `stage`, for the current row of the table `span`."""
    return f"INDEX(stage_{column},@row)"


SPANS = Table(
    "span",
    "Every stage in order",
    [
        Formula("name", "Stage", _lookup_input_column("label")),
        POSITION,
        declare_numeric_column("live", "In use", "IF(@position<=stage_count,1,0)", COUNT, condition="plan_ok"),
        Formula("row", "Row of Stages", "MATCH(@position,stage_number,0)", COUNT),
        declare_numeric_column("is_last", "Is the last", "IF(@position=stage_count,1,0)", COUNT),
        declare_numeric_column("has_opens", "Has a start", f"SIGN(N({_lookup_input_column('start')}))", COUNT),
        declare_numeric_column("has_closes", "Has an end", f"SIGN(N({_lookup_input_column('end')}))", COUNT),
        declare_numeric_column(
            "opens",
            "Opens on day",
            f"IF(N({_lookup_input_column('start')})=0,0,{_lookup_input_column('start')}-start)",
            DAYS,
        ),
        declare_numeric_column(
            "closes",
            "Lasts through day",
            f"IF(N({_lookup_input_column('end')})=0,0,{_lookup_input_column('end')}+1-start)",
            DAYS,
        ),
        declare_numeric_column("gpu_hours", "GPU-hours", "SUMIF(line_stage,@position,line_base_hours)", GPU_HOURS),
        declare_numeric_column("begin", "Begins on day", build_stage_start("@", "previous.end"), DAYS),
        declare_numeric_column(
            "end", "Ends on day", build_stage_end("@", "previous.end", "@gpu_hours", "line_base_end", "gpus"), DAYS
        ),
        declare_numeric_column(
            "lines_end",
            "With contingency, its lines end on day",
            build_stage_end("@", "previous.end", "@gpu_hours", "line_base_end", "gpus", "contingency_hours"),
            DAYS,
        ),
        declare_numeric_column("busy", "GPUs busy", "IF(@lines_end>@begin,@gpu_hours/(@lines_end-@begin)/24,0)", GPUS),
        declare_numeric_column("is_empty", "Has no line", "IF(COUNTIF(line_stage,@position)=0,1,0)", COUNT),
        Formula("mean_gpus", "GPUs busy, on average", "@gpu_hours/(@end-@begin)/24", GPUS, condition="@end>@begin"),
        declare_numeric_column(
            "late",
            "Days past its end",
            f"IF(N({_lookup_input_column('end')})=0,0,MAX(0,ROUND(IF(@is_last=1,request_days,@end)-@closes,6)))",
            DAYS,
        ),
        Formula(
            "bound_by",
            "What sets its length",
            build_text_formula(
                ConditionalText(
                    "AND(@closes>0,@end<=@closes)",
                    "Its end date",
                    ConditionalText(
                        "@gpu_hours=0",
                        "It has no lines",
                        ConditionalText(
                            "ROUND(@end-@begin-@gpu_hours/gpus/24,9)<=0",
                            "The whole cluster is busy",
                            "Lines on part of the cluster",
                        ),
                    ),
                )
            ),
        ),
    ],
    row_count=lambda sizes: sizes["stage"],
    condition="@live=1",
)

STAGE_COUNTS = Section(
    "Stages in use",
    [
        Formula("stage_count", "Stages", "SUM(stage_on)", COUNT, fallback="0"),
        Formula("staged", "There are stages", "COUNTA(stage_name)>0", YES_NO, fallback="FALSE"),
    ],
    condition="inputs_ok",
)

_MOST_OVERDUE_ROW = "MATCH(MAX(span_late),span_late,0)"
DIAGNOSTIC_RULES: list[DiagnosticRule | BlockingRule] = [
    BlockingRule(
        "There is room for every stage",
        input_name="stage_name",
        failure_condition="stage_count>ROWS(span_position)",
        message=f"more stages were inserted than there is room for. {LIST_FULL_ADVICE}",
        code="too_many_stages",
    ),
    DiagnosticRule(
        "Each stage ends by its date",
        failure_condition="MAX(span_late)>0",
        message=build_text_formula(
            f"The stage [INDEX(span_name,{_MOST_OVERDUE_ROW})] runs [MAX(span_late):about] days past its end",
            ConditionalText(f"AND({_MOST_OVERDUE_ROW}=stage_count,contingency_hours>0)", ", with the contingency"),
            ConditionalText('COUNTIF(span_late,">0")>1', '. So do [COUNTIF(span_late,">0")-1] more'),
            ".",
        ),
        code="stage_deadline_missed",
        condition="AND(plan_ok,COUNT(stage_end)>0)",
    ),
    DiagnosticRule(
        "Each stage has work",
        failure_condition="SUM(span_is_empty)>0",
        message=build_text_formula(
            "The stage [INDEX(span_name,MATCH(1,span_is_empty,0))] has no included line. Its dates still hold back "
            "what follows it, and the plan's end."
        ),
        code="empty_stage",
        condition="AND(plan_ok,staged)",
        level="Note",
    ),
]
UNUSED_INPUT_RULES = [
    UnusedInputRule(
        ["stage_start"],
        condition=f"ROUND({_lookup_span_column('begin')}-{_lookup_span_column('opens')},6)>0",
        reason="the plan or the stage before it does not let it begin that early",
    ),
    UnusedInputRule(
        ["stage_end"],
        condition=f"{_lookup_span_column('end')}>{_lookup_span_column('closes')}",
        reason="its work takes longer",
        is_inline_only=True,
    ),
]

MODULE = ModelModule([STAGES, SPANS, STAGE_COUNTS], DIAGNOSTIC_RULES, UNUSED_INPUT_RULES)
