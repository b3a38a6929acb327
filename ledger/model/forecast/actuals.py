"""Inputs for the measurements of a running job, and its lost time by cause."""

from ledger.compiler import Formula, Input, LabelColumn, ModelModule, Section, Table, UnusedInputRule, ValidationRule
from ledger.compiler.constraints import (
    BOOLEAN_CONSTRAINT,
    DATETIME_CONSTRAINT,
    TEXT_CONSTRAINT,
    accept_count,
    accept_hours,
    accept_number,
)
from ledger.compiler.declarations import declare_annotations
from ledger.expressions.units import COUNT, DATETIME, DAYS, GPU_HOURS, HOURS, PERCENT, ROUNDED_TOKENS, SPEED, TOKENS
from ledger.model.architecture.shape import TOKEN_COUNT_CONSTRAINT
from ledger.model.schedule.dates import build_elapsed_days
from ledger.model.throughput.efficiency import EXCEEDS_PEAK_MESSAGE, SPEED_CONSTRAINT

LOSS_LABELS = {
    "warm_up": "Warm-up",
    "pauses": "Checkpoints and evaluation",
    "redone": "Steps redone",
    "restarts": "Downtime",
}
_LOSS_INPUT_NAMES = [f"{cause}_hours" for cause in LOSS_LABELS]
_DURATION_CONSTRAINT = accept_hours(0, 1e12)
GPU_HOURS_CONSTRAINT = accept_number(0, 1e12)
_HAS_ACTUALS = "COUNTA(actual_date,tokens_done,gpu_hours_logged,log_hours,measured_speed)>0"


def lookup_phase_column(column: str) -> str:
    """Return the formula for `column` of the table `phase`, at the current row's `@row` (1-based)."""
    return f"INDEX(phase_{column},@row)"


ACTUALS = Section(
    "Actuals",
    [
        Input(
            "actual_date",
            "As of",
            key="actuals.date",
            constraint=DATETIME_CONSTRAINT,
            unit=DATETIME,
            note="Blank assumes that training began on schedule and never waited.",
        ),
        *declare_annotations("actuals"),
        Input(
            "tokens_done",
            "Tokens done",
            key="actuals.tokens_done",
            constraint=accept_number(1, 1e17),
            unit=TOKENS,
            note="Kept so far, over all phases of the model.",
            required=_HAS_ACTUALS,
        ),
        Input(
            "gpu_hours_logged",
            "GPU-hours spent",
            key="actuals.gpu_hours",
            constraint=accept_number(1e-6, 1e12),
            unit=GPU_HOURS,
            note="On those phases, lost time included. From a log: within the log.",
            required=_HAS_ACTUALS,
        ),
        Input(
            "actual_model",
            "Of the model",
            key="actuals.model",
            constraint=TEXT_CONSTRAINT,
            note="Blank means the main model, or else the first that the phases train.",
            dropdown_source="each_model_name",
            visible_with=["other_model_name"],
        ),
    ],
    rules=[
        ValidationRule(
            input_name="actual_model",
            violation_condition="AND(followed_count=0,COUNTA(actual_model,tokens_done)>0)",
            message="must be a model with a phase that trains on tokens, which RL and generation do not",
            code="no_trackable_phase",
            is_deferred=True,
        ),
        ValidationRule(
            input_name="tokens_done",
            violation_condition=f"AND(ISNUMBER(tokens_done),ISBLANK(log_hours),tokens_done<{TOKEN_COUNT_CONSTRAINT.minimum:G})",
            message="must be the whole number, such as 2.5E12 for 2.5 trillion",
            code="token_count_too_small",
        ),
    ],
    hint="Type these three, or let flops-ledger forecast fill this sheet from the job's logs.",
)

LOG_INPUTS = Section(
    "From the log",
    [
        Input(
            "log_hours",
            "Time that the log spans",
            key="actuals.log_hours",
            constraint=accept_hours(1e-6, 1e6),
            unit=HOURS,
            note="Wall-clock.",
        ),
        Input(
            "log_shows_pauses",
            "It shows all lost time",
            key="actuals.log_shows_pauses",
            constraint=BOOLEAN_CONSTRAINT,
            note="A log without timestamps does not, so goodput is then no higher than planned. Blank means yes.",
        ),
        Input(
            "tokens_before_log",
            "Tokens before the log",
            key="actuals.tokens_before_log",
            constraint=accept_number(0, 1e17),
            unit=TOKENS,
            note="For a log that begins mid-run.",
        ),
        Input(
            "gpu_hours_before_log",
            "GPU-hours before the log",
            key="actuals.gpu_hours_before_log",
            constraint=GPU_HOURS_CONSTRAINT,
            unit=GPU_HOURS,
            note="Blank estimates them at the measured rates.",
        ),
        Input(
            "log_options",
            "Read with",
            key="actuals.log_options",
            constraint=TEXT_CONSTRAINT,
            note="The next forecast of this workbook takes these options again.",
        ),
        *(
            Input(
                f"{name}_hours",
                label,
                key=f"actuals.lost_hours.{name}",
                constraint=_DURATION_CONSTRAINT,
                unit=HOURS,
                note="Wall-clock time lost.",
            )
            for name, label in LOSS_LABELS.items()
        ),
    ],
    rules=[
        ValidationRule(
            input_name="tokens_before_log",
            violation_condition="AND(ISNUMBER(tokens_before_log),tokens_before_log>=tokens_done)",
            message="must be fewer than the tokens done",
            code="log_start_exceeds_progress",
        ),
    ],
)

MEASURED_SPEEDS = Table(
    "measured",
    "Measured speeds",
    [
        Input(
            "phase",
            "Phase",
            key="phase",
            constraint=TEXT_CONSTRAINT,
            note="The name of an included phase.",
            required=True,
        ),
        Input(
            "speed",
            "Measured speed",
            key="tokens_per_gpu_second",
            constraint=SPEED_CONSTRAINT,
            unit=SPEED,
            note="Without pauses.",
            required=True,
        ),
        Input(
            "speed_so_far",
            "Speed so far, if it differs",
            key="tokens_per_gpu_second_so_far",
            constraint=SPEED_CONSTRAINT,
            unit=SPEED,
            note="For a job that has changed speed: the tokens done go by this, and those left by the measured speed.",
        ),
    ],
    working_columns=[
        Formula("matches", "Phases of this name", 'SUMPRODUCT((phase_label=@phase&"")*phase_on)', COUNT),
        Formula("number", "Order of the phase", 'SUMPRODUCT((phase_label=@phase&"")*phase_followed)', COUNT),
        Formula(
            "row", "Row of Phases", "MATCH(@number,phase_followed,0)", COUNT, condition="AND(@matches=1,N(@number)>0)"
        ),
    ],
    condition="@on=1",
    key="actuals.speeds",
    spare_row_count=2,
    rules=[
        ValidationRule(
            input_name="phase",
            violation_condition="OR(NOT(ISNUMBER(@row)),COUNTIF(measured_number,@number)>1)",
            message="must be the name of exactly one included phase that the actuals follow, listed once",
            code="unknown_name",
            is_deferred=True,
        ),
        ValidationRule(
            input_name="speed",
            violation_condition=f"IF(ISNUMBER(@row),@speed/{lookup_phase_column('speed')}*{lookup_phase_column('mfu_causal')}>1,FALSE)",
            message=f"{EXCEEDS_PEAK_MESSAGE}: check the plan's model, GPUs and sequence length against the job's",
            code="speed_exceeds_peak",
            is_deferred=True,
        ),
    ],
)

SAMPLES = Table(
    "sample",
    "Progress in the log",
    [
        Input(
            "hours",
            "Into the log",
            key="hours",
            constraint=_DURATION_CONSTRAINT,
            unit=HOURS,
            note="Wall-clock.",
            required=True,
        ),
        Input(
            "tokens_done",
            "Tokens done",
            key="tokens_done",
            constraint=accept_number(0, 1e17),
            unit=TOKENS,
            note="Kept by then.",
            required=True,
        ),
        Input(
            "speed",
            "Speed",
            key="tokens_per_gpu_second",
            constraint=accept_number(0, 1e12),
            unit=SPEED,
            note="Around then.",
        ),
        Input(
            "phase",
            "Phase",
            key="phase",
            constraint=accept_count(1, 1000),
            unit=COUNT,
            note="Its number among the phases that the actuals follow.",
            required=True,
        ),
        Formula(
            "mfu",
            "MFU",
            f'IF(ISBLANK(@speed),"",@speed/{lookup_phase_column("speed")}*{lookup_phase_column("mfu")})',
            PERCENT,
        ),
    ],
    working_columns=[
        Formula("row", "Row of Phases", "MATCH(MIN(@phase,followed_count),phase_followed,0)", COUNT),
        Formula("mfu_floor", "Planned low", lookup_phase_column("mfu_floor"), PERCENT),
        Formula("mfu_ceiling", "Planned high", lookup_phase_column("mfu_ceiling"), PERCENT),
        Formula("planned_day", "Day of the plan", "planned_day_of_log+@hours/24", DAYS),
        Formula(
            "planned_tokens",
            "Planned",
            f"SUMPRODUCT(outlook_pace*{build_elapsed_days('@planned_day', 'outlook_first_day', 'outlook_last_day')})",
            ROUNDED_TOKENS,
        ),
    ],
    condition="AND(tracking,@on=1)",
    key="actuals.progress",
)

LOST_TIME = Table(
    "loss",
    "Where the lost time went",
    [
        LabelColumn("label", "Cause", (*LOSS_LABELS.values(), "Slow steps and the rest")),
        Formula(
            "hours",
            "Lost",
            (
                *(f"N({input_name})" for input_name in _LOSS_INPUT_NAMES),
                f"MAX(0,log_hours*(1-useful_share)-SUM({','.join(_LOSS_INPUT_NAMES)}))",
            ),
            HOURS,
        ),
        Formula("share", "Of the log", "@hours/log_hours", PERCENT),
    ],
    row_count=len(LOSS_LABELS) + 1,
    condition="AND(tracking,ISNUMBER(log_hours))",
)

UNUSED_INPUT_RULES = [
    UnusedInputRule(
        _LOSS_INPUT_NAMES,
        condition="ISBLANK(log_hours)",
        reason="the time that the log spans is not given",
        label="The time lost (actuals.lost_hours)",
    ),
    *(
        UnusedInputRule([name], condition="NOT(tracking)", reason="there are no tokens done")
        for name in ("log_shows_pauses", "tokens_before_log", "gpu_hours_before_log", "actual_model")
    ),
    UnusedInputRule(
        [SAMPLES.qualify_name(item.name) for item in SAMPLES.inputs],
        condition="NOT(tracking)",
        reason="there are no tokens done",
        label="The progress in the log",
    ),
]

MODULE = ModelModule([ACTUALS, LOG_INPUTS, MEASURED_SPEEDS, SAMPLES, LOST_TIME], unused_input_rules=UNUSED_INPUT_RULES)
