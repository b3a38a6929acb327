"""Display tables of the lines, in schedule order and without spare or excluded rows."""

from ledger.compiler import (
    POSITION,
    ConditionalText,
    Formula,
    ModelModule,
    Section,
    Table,
    build_conditional_label,
    build_text_formula,
)
from ledger.expressions.units import (
    COST_LABEL,
    COUNT,
    DATE,
    DAYS,
    FLOPS,
    FLOPS_PER_TOKEN,
    GPU_HOURS,
    MONEY,
    PERCENT,
    Unit,
)
from ledger.model.architecture.models import lookup_model_column
from ledger.model.cost.owners import TOTAL_LABEL
from ledger.model.lines.line_items import count_line_rows
from ledger.model.schedule.dates import build_end_date, build_start_date

_IS_VISIBLE = "INDEX(line_live,@position)=1"
_GANTT_WIDTH = 66  # characters


def _lookup_line_column(column: str) -> str:
    """Return the formula for `column` of the table `line`, at the current row's `@position` (1-based)."""
    return f"INDEX(line_{column},@position)"


def _lookup_phase_column(column: str) -> str:
    """Return the formula for `column` of the table `phase`, at the current row's `@row` (1-based)."""
    return f"INDEX(phase_{column},@row)"


def _declare_phase_column(name: str, label: str, unit: Unit) -> Formula:
    """Return a column that copies the column `name` of the table `phase`."""
    return Formula(name, label, _lookup_phase_column(name), unit)


def _declare_optional_flops_column(name: str, label: str) -> Formula:
    """Return a copy of the phases' FLOPs column `name`, blank unless some phase has a positive value."""
    has_any = f"MAX(phase_{name})>0"
    return Formula(
        name,
        build_conditional_label(has_any, f"{label} (FLOPs/token)"),
        f'IF({has_any},{_lookup_phase_column(name)},"")',
        FLOPS_PER_TOKEN,
    )


def _select_by_entry_type(line_formula: str, idle_formula: str, other_costs_formula: str, total_formula: str) -> str:
    """Return the formula that selects by the current row's type: the lines, the cost-only entries, then the total."""
    cost_only_formula = f"IF(AND(committed,@position=line_count+1),{idle_formula},{other_costs_formula})"
    return f"IF(@position<=line_count,{line_formula},IF(@position<=entry_count,{cost_only_formula},{total_formula}))"


_LINE_BASIS = (
    f"IF(@row>0,{_lookup_phase_column('basis')},"
    f"IF(@overhead_row>0,INDEX(overhead_basis,@overhead_row),contingency_basis))"
)
_IS_LINE = "AND(plan_ok,@position<=N(line_count))"

LINE_LISTING = Table(
    "entry",
    "Line by line",
    [
        Formula(
            "name",
            "Line",
            _select_by_entry_type(
                _lookup_line_column("name"), '"Idle commitment"', '"Other costs"', f'"{TOTAL_LABEL}"'
            ),
        ),
        Formula(
            "gpu_hours",
            "GPU-hours",
            _select_by_entry_type(_lookup_line_column("gpu_hours"), '""', '""', "SUM(above.gpu_hours)"),
            GPU_HOURS,
        ),
        Formula("share", "Of the hours", "@gpu_hours/request_hours", PERCENT, condition="ISNUMBER(@gpu_hours)"),
        Formula(
            "cost",
            COST_LABEL,
            _select_by_entry_type(_lookup_line_column("cost"), "idle_cost", "other_costs", "SUM(above.cost)"),
            MONEY,
            condition="AND(priced,@position<=N(entry_count)+1)",
        ),
        Formula(
            "basis",
            "Basis",
            _select_by_entry_type(
                _LINE_BASIS,
                build_text_formula("[idle_hours:whole] GPU-hours, paid for and not used"),
                '"not GPU time"',
                '""',
            ),
            spans_to_edge=True,
        ),
    ],
    working_columns=[
        POSITION,
        Formula("row", "Row of Phases", _lookup_line_column("phase_row"), COUNT, condition=_IS_LINE),
        Formula("overhead_row", "Row of Overheads", _lookup_line_column("overhead_row"), COUNT, condition=_IS_LINE),
    ],
    row_count=lambda sizes: count_line_rows(sizes) + 3,
    condition="AND(plan_ok,@position<=N(entry_count)+1)",
)

ENTRY_TOTALS = Section(
    "The lines together",
    [
        Formula("entry_count", "Rows", "line_count+IF(committed,1,0)+IF(N(other_costs)>0,1,0)", COUNT),
        Formula("all_entries_hours", "All lines", "INDEX(entry_gpu_hours,entry_count+1)", GPU_HOURS),
        Formula("all_entries_cost", "Their cost", "INDEX(entry_cost,entry_count+1)", MONEY, condition="priced"),
    ],
)

PHASE_LISTING = Table(
    "run",
    "Phase by phase",
    [
        Formula("name", "Phase", _lookup_phase_column("label")),
        Formula(
            "blocks", "Blocks", lookup_model_column("block_flops", _lookup_phase_column("model_row")), FLOPS_PER_TOKEN
        ),
        Formula(
            "logits", "Logits", lookup_model_column("logit_flops", _lookup_phase_column("model_row")), FLOPS_PER_TOKEN
        ),
        _declare_phase_column("attention_alone", "Attention", FLOPS_PER_TOKEN),
        _declare_phase_column(
            "flops_per_token",
            build_conditional_label(
                "plan_ok",
                ConditionalText("MAX(phase_method_number)>1", "By its method (FLOPs/token)", "Training (FLOPs/token)"),
            ),
            FLOPS_PER_TOKEN,
        ),
        _declare_phase_column("forward_flops_per_token", "Forward only", FLOPS_PER_TOKEN),
        _declare_phase_column("flops", "Training", FLOPS),
        _declare_phase_column("flops_6nd", "Plain 6ND", FLOPS),
        _declare_phase_column("mfu_full", "MFU, full count", PERCENT),
        _declare_phase_column("mfu_causal", "MFU, causal count", PERCENT),
        _declare_phase_column("mfu_none", "MFU, no attention", PERCENT),
        _declare_phase_column("hfu", "HFU", PERCENT),
        *(_declare_optional_flops_column(f"{name}_flops", name.capitalize()) for name in ("scan", "indexer")),
    ],
    working_columns=[POSITION, Formula("row", "Row of Phases", "MATCH(@position,phase_number,0)", COUNT)],
    row_count=lambda sizes: sizes["phase"],
    condition="AND(plan_ok,@position<=phase_count)",
    hint='="Attention is counted by the convention: "&convention&". G is a billion."',
)

SCHEDULE = Table(
    "schedule",
    "Schedule",
    [
        Formula("label", "Line", build_text_formula(ConditionalText('@stage<>""', "[@stage]: "), "[@name]")),
        Formula("first_date", "Starts", build_start_date("@begin"), DATE, condition=f"AND(dated,{_IS_VISIBLE})"),
        Formula(
            "last_date",
            "Ends",
            f"MAX(@first_date,{build_end_date('@end')})",
            DATE,
            condition=f"AND(dated,{_IS_VISIBLE})",
        ),
        Formula("days", '=IF(staged,"Days by itself","Days")', _lookup_line_column("days"), DAYS),
        Formula(
            "bar",
            build_conditional_label("plan_ok", "Day 0 to day [request_days:about]"),
            f'REPT("·",@indent)&REPT("█",MAX(1,ROUND({_GANTT_WIDTH}*@end/request_days,0)-@indent))',
            spans_to_edge=True,
        ),
    ],
    working_columns=[
        POSITION,
        Formula("name", "Line", _lookup_line_column("name")),
        Formula(
            "stage", "Stage", f'IF({_lookup_line_column("stage")}>0,INDEX(span_name,{_lookup_line_column("stage")}),"")'
        ),
        Formula("begin", "Begins on day", _lookup_line_column("begin"), DAYS),
        Formula("end", "Ends on day", _lookup_line_column("end"), DAYS),
        Formula("indent", "Its bar begins at", f"ROUND({_GANTT_WIDTH}*@begin/request_days,0)", COUNT),
    ],
    row_count=count_line_rows,
    condition=_IS_VISIBLE,
)

MODULE = ModelModule([LINE_LISTING, ENTRY_TOTALS, PHASE_LISTING, SCHEDULE])
