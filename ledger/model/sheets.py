"""The sheets in tab order, and the blocks of each. Declared blocks that are not listed go to the Workings sheet."""

from itertools import zip_longest

from ledger.compiler import build_conditional_label
from ledger.compiler.sheets import Block, Caption, Chart, Sheet, Spacer
from ledger.compiler.validation import CHECK_TABLE
from ledger.expressions.units import COST_LABEL
from ledger.model.architecture import models, parts, shape, shape_options, weights
from ledger.model.cost import commitment, invoices, owners, periods, prices
from ledger.model.forecast import actuals, completion, phase_estimates
from ledger.model.hardware import accelerators, cluster
from ledger.model.risk import contingency, percentiles
from ledger.model.schedule import line_schedule, stages
from ledger.model.summary import approval, baseline, cost_breakdown, listings, metadata, thresholds
from ledger.model.summary.glossary import GUIDE
from ledger.model.throughput import (
    attainment,
    benchmarks,
    efficiency,
    measurement_context,
    reinforcement_learning,
    reliability,
    typical_mfu,
)
from ledger.model.what_ifs import bands, cases, cluster_sizes, limits, sensitivities
from ledger.model.workload import chinchilla, overheads, phases, training_totals


def _declare_static_caption(text: str, style: str, column_span: int = 1) -> Caption:
    """Return a caption whose content is `text` itself rather than a symbol name."""
    return Caption(text, style, column_span, is_symbol=False)


def _declare_summary_row(
    breakdown_row: cost_breakdown.BreakdownRow, key_figure: approval.KeyFigure | None
) -> dict[int, Block]:
    """Return the captions for `breakdown_row` and, to its right, `key_figure`, keyed by 1-based column index."""
    label_style, number_style = ("total_label", "total") if breakdown_row.summed_rows else ("value", "figure")
    row: dict[int, Block] = {
        1: _declare_static_caption(
            breakdown_row.label if breakdown_row.hours else build_conditional_label("priced", breakdown_row.label),
            label_style,
        ),
        3: Caption(breakdown_row.cost_name, number_style, 1),
    }
    if breakdown_row.hours:
        row[2] = Caption(f"{breakdown_row.name}_amount", number_style, 1)
    if key_figure:
        row[4] = _declare_static_caption(key_figure.label, "fact_label", 2)
        row |= {
            6: Caption(f"{key_figure.name}_fact", "fact", 1),
            7: Caption(f"{key_figure.name}_told", "fact_words", 4),
        }
    return row


_BREAKDOWN_HEADER: dict[int, Block] = {
    1: _declare_static_caption("From training to the request", "header"),
    2: _declare_static_caption(build_conditional_label("plan_ok", "[hours_unit]"), "figure_header"),
    3: _declare_static_caption(COST_LABEL, "figure_header"),
    4: _declare_static_caption("Limits, dates and risk", "facts_header", 7),
}
_GLOSSARY_ROWS: list[dict[int, Block]] = [
    {1: Caption(term, "term", 1, is_symbol=False), 2: Caption(meaning, "body", 12, is_symbol=False)}
    for term, meaning in GUIDE.items()
]
_MODEL_COLUMN_WIDTHS = [
    max(column.width for column in columns if column)
    for columns in zip_longest(models.OTHER_MODELS.columns, parts.PARTS.columns)
]
_OPTION_COLUMN_WIDTHS = (33, 22, 14, 22, 22, 22, 24, 24)
_INPUT_COLUMN_WIDTHS = (33, 22, 14, 58, 26, 26)

SHEETS = [
    Sheet(
        "Summary",
        "summary",
        [
            Caption("title", "title", 10, 27),
            Caption("byline", "note", 10),
            Caption("opening_sentence", "lead", 10, 36),
            {1: Caption("status", "status", 1, 27), 2: Caption("status_detail", "aside", 9)},
            Spacer(6),
            _BREAKDOWN_HEADER,
            *(_declare_summary_row(*pair) for pair in zip_longest(cost_breakdown.BREAKDOWN_ROWS, approval.KEY_FIGURES)),
            approval.PERIOD_SPLIT,
            Caption("basis_sentence", "note", 10, 26),
        ],
        widths=(26, 14, 14, *[14] * 3, *[15] * 4),
    ),
    Sheet(
        "Cases",
        "input",
        [
            cases.CASES,
            cases.CASE_COMPARISON,
            baseline.VARIANCE,
            percentiles.CONFIDENCE,
            sensitivities.RANKED_SENSITIVITIES,
            {1: Chart("swings", 4, 12), 6: Chart("bands", 4, 12)},
            {1: bands.BANDS, 6: bands.ACHIEVED_BANDS},
            bands.GRID,
            {1: percentiles.CONFIDENCE_CURVE, 6: Chart("confidence", 4, 14, condition_name="has_ranges")},
        ],
        (34, *[15] * 8, 24, 24),
        "Cases, the baseline and sensitivity",
    ),
    Sheet(
        "Assumptions",
        "input",
        [
            prices.PRICE_INPUTS,
            limits.LIMITS,
            commitment.COMMITMENT,
            line_schedule.DATE_INPUTS,
            contingency.CONTINGENCY,
            cluster.HARDWARE,
            efficiency.EFFICIENCY,
            shape.SHAPE,
            metadata.METADATA,
        ],
        _INPUT_COLUMN_WIDTHS,
    ),
    Sheet(
        "Models",
        "input",
        [models.OTHER_MODELS, parts.PARTS],
        _MODEL_COLUMN_WIDTHS,
        visible_with=("other_model", "part"),
    ),
    Sheet("Phases", "input", [phases.PHASES]),
    Sheet("Overheads", "input", [overheads.OVERHEADS]),
    Sheet(
        "Ledger",
        "result",
        [
            owners.OWNERS,
            listings.LINE_LISTING,
            cost_breakdown.REQUEST,
            commitment.COMMITMENT_USE,
            training_totals.TRAINING_TOTALS,
            listings.PHASE_LISTING,
        ],
        (34, 15, 14, 15, *[12] * 10),
    ),
    Sheet(
        "Scaling",
        "result",
        [
            Caption("chinchilla_verdict", "lead", 5, 44),
            chinchilla.BY_MODEL,
            weights.MODEL_SIZE,
            chinchilla.CHINCHILLA,
            chinchilla.PUBLISHED_MODELS,
            Chart("ratios", 5, 16),
        ],
        (38, 16, 14, 14, 52),
    ),
    Sheet(
        "Schedule",
        "result",
        [line_schedule.END_DATES, stages.STAGES, limits.SEARCH_RESULTS, cluster_sizes.CLUSTERS, listings.SCHEDULE],
        (38, *[16] * 8),
    ),
    Sheet(
        "Calendar",
        "result",
        [{1: periods.GRAND_TOTAL, 2: periods.MONTHS}, invoices.INVOICES, periods.QUARTERS, periods.YEARS],
        (30, *[13] * 13),
    ),
    Sheet(
        "Forecast",
        "input",
        [
            actuals.ACTUALS,
            completion.ESTIMATE_AT_COMPLETION,
            phase_estimates.PHASE_ESTIMATES,
            actuals.MEASURED_SPEEDS,
            actuals.LOG_INPUTS,
            actuals.LOST_TIME,
            {
                1: Chart("progress", 3, 14, required_table="sample"),
                4: Chart("mfu_over_time", 4, 14, required_table="sample"),
            },
            actuals.SAMPLES,
        ],
        (34, 19, 14, 14, 14, 14, 14, 26, 26),
    ),
    Sheet("Checks", "result", [CHECK_TABLE]),
    Sheet(
        "Options",
        "input",
        [
            benchmarks.BENCHMARKS,
            attainment.ATTAINMENT,
            typical_mfu.TYPICAL_MFU_SETTINGS,
            reliability.RELIABILITY,
            reinforcement_learning.RL_ESTIMATE_INPUTS,
            prices.OTHER_COSTS,
            prices.ALLOCATION,
            shape_options.EXPERTS,
            shape_options.LATENT_ATTENTION,
            shape_options.LOCAL_ATTENTION,
            shape_options.EXTRAS,
            cluster.CUSTOM_DEVICE,
            cluster.REFERENCE_HARDWARE,
            measurement_context.MEASUREMENT_DEFAULTS,
            measurement_context.CURRENT_MODELS,
            measurement_context.MEASURED_MODELS,
            thresholds.SETTINGS,
            baseline.BASELINE_NAME,
            baseline.BASELINE_SNAPSHOT,
        ],
        _OPTION_COLUMN_WIDTHS,
        "Options: what most plans leave alone",
    ),
    Sheet(
        "Reference",
        "reference",
        [
            *_GLOSSARY_ROWS,
            Spacer(),
            accelerators.CATALOG,
        ],
        [column.width for column in accelerators.CATALOG.columns],
        "Reference: the terms, and the accelerators",
    ),
]
