"""GPU-hours and cost by owner. Unowned items and shared items each have a separate row."""

from ledger.compiler import POSITION, BlockingRule, Formula, ModelModule, Section, Table, TableExtension
from ledger.compiler.validation import LIST_FULL_ADVICE
from ledger.expressions.units import COST_LABEL, COUNT, GPU_HOURS, MONEY, YES_NO
from ledger.model.lines.line_items import lookup_source_column

TOTAL_LABEL = "Total"
_SPARE_ROW_COUNT, _NON_OWNER_ROW_COUNT = 4, 3


def _declare_owner_columns(owner: str, condition: str, table: str, preceding_table: str = "") -> list[Formula]:
    """Return the columns of `table` that number each distinct `owner` (1-based) at its first occurrence.

    Rows that fail `condition` are skipped, as are owners that occur in `preceding_table`.
    """
    earlier_match_count = f"SUMPRODUCT(({table}_team=@team)*({table}_position<@position))"
    preceding_match_term = f"+SUMPRODUCT(({preceding_table}_team=@team)*1)" * bool(preceding_table)
    return [
        Formula("team", "Owner", f'TRIM({owner}&"")', condition=f"AND(has_owners,{condition})"),
        Formula(
            "is_new_team",
            "Is its owner's first",
            f"IF({earlier_match_count}{preceding_match_term}=0,1,0)",
            COUNT,
            condition='AND(has_owners,@team<>"")',
            fallback="0",
        ),
        Formula("team_number", "Owners so far", "SUM(upto.is_new_team)", COUNT, condition="has_owners", fallback="0"),
    ]


def _lookup_owner_name(table: str, owner_number: str) -> str:
    """Return the formula for the name of the owner with `owner_number` (1-based) in `table`."""
    return f"INDEX({table}_team,MATCH({owner_number},{table}_team_number,0))"


OWNER_COUNTS = Section(
    "Owners",
    [
        Formula(
            "has_owners",
            "Something has an owner",
            "COUNTA(phase_owner,overhead_owner,cost_owner)>0",
            YES_NO,
            condition="plan_ok",
            fallback="FALSE",
        ),
        Formula("line_teams", "Owners of lines", "SUM(line_is_new_team)", COUNT),
        Formula("team_count", "Owners in all", "line_teams+SUM(cost_is_new_team)", COUNT),
        Formula(
            "shared_row",
            "Row of what is shared",
            'team_count+1+SIGN(SUMPRODUCT((line_team="")*line_live)-1+SUMPRODUCT((cost_team="")*cost_on))',
            COUNT,
            fallback="-1",
        ),
    ],
    condition="has_owners",
)


def _select_by_row_type(owner_formula: str, shared_formula: str, total_formula: str) -> str:
    """Return the formula that selects by the type of the current row: an owner, the shared items or the total."""
    return f"IF(@position<shared_row,{owner_formula},IF(@position=shared_row,{shared_formula},{total_formula}))"


_OWNED_LINES_MASK = "(line_team=@team)*(line_is_contingency=0)"
_SHARED_LABEL = 'IF(committed,"Shared: contingency and idle","Shared: contingency")'
OWNERS = Table(
    "owner",
    "By owner",
    [
        Formula(
            "name",
            "Owner",
            _select_by_row_type('IF(@position<=team_count,@team,"No owner")', _SHARED_LABEL, f'"{TOTAL_LABEL}"'),
        ),
        Formula(
            "gpu_hours",
            "GPU-hours",
            _select_by_row_type(
                f"SUMPRODUCT({_OWNED_LINES_MASK},line_gpu_hours)", "contingency_hours", "SUM(above.gpu_hours)"
            ),
            GPU_HOURS,
        ),
        Formula(
            "cost",
            COST_LABEL,
            _select_by_row_type(
                f"SUMPRODUCT({_OWNED_LINES_MASK},line_cost)+SUMPRODUCT((cost_team=@team)*1,cost_amount)",
                "contingency_cost+idle_cost",
                "SUM(above.cost)",
            ),
            MONEY,
            condition="AND(has_owners,priced,@position<=shared_row+1)",
        ),
    ],
    working_columns=[
        POSITION,
        Formula(
            "team",
            "As the lines name it",
            f"IF(@position<=line_teams,{_lookup_owner_name('line', '@position')},"
            f"{_lookup_owner_name('cost', '@position-line_teams')})",
            condition="AND(has_owners,@position<=N(team_count))",
        ),
    ],
    row_count=lambda sizes: sizes["owners"] + _SPARE_ROW_COUNT + _NON_OWNER_ROW_COUNT,
    visible_with="has_owners",
    condition="AND(has_owners,@position<=shared_row+1)",
)

DIAGNOSTIC_RULES = [
    BlockingRule(
        "There is room for every owner",
        input_name="phase_owner",
        failure_condition="shared_row>=ROWS(owner_position)",
        message=f"more owners were added than the table by owner has room for. {LIST_FULL_ADVICE}",
        code="too_many_owners",
        condition="has_owners",
    )
]

MODULE = ModelModule(
    [
        TableExtension("line", _declare_owner_columns(lookup_source_column("owner", '""'), "@live=1", "line")),
        TableExtension("cost", _declare_owner_columns("@owner", "@on=1", "cost", preceding_table="line")),
        OWNER_COUNTS,
        OWNERS,
    ],
    DIAGNOSTIC_RULES,
)
