"""Bisection for the minimum GPU count that meets the deadline, with one column per iteration."""

from ledger.compiler import (
    ALWAYS,
    ConditionalText,
    DiagnosticRule,
    Formula,
    ModelModule,
    Section,
    Table,
    build_text_formula,
)
from ledger.expressions.units import COUNT, DAYS, GPU_HOURS, GPUS, YES_NO
from ledger.model.risk.contingency import build_contingency_hours
from ledger.model.throughput.reliability import MIN_GOODPUT_CEILING
from ledger.model.what_ifs.cluster_goodput import declare_cluster_percentile_columns
from ledger.model.what_ifs.timelines import declare_chain_ends, declare_total_days

_ITERATION_COUNT = 21
_DEADLINE_MISSED_MESSAGE = build_text_formula(
    "With contingency the plan misses the deadline of [deadline:date]. ",
    ConditionalText(
        "ISNUMBER(gpus_for_deadline)",
        "At constant MFU, [gpus_for_deadline:whole] GPUs would meet it.",
        "No cluster size meets it.",
    ),
)

DEADLINE = Section(
    "The deadline",
    [
        Formula(
            "has_deadline", "There is a deadline", "ISNUMBER(deadline)", YES_NO, condition="plan_ok", fallback="FALSE"
        ),
        Formula(
            "fewest_gpus",
            "GPUs that the largest run and the model's memory need",
            "MAX(line_job_gpus,N(gpus_for_memory))",
            GPUS,
        ),
    ],
)

_LINE_HOURS = "(line.base_hours+line.by_goodput*(@stretch-1)+line.is_contingency*@contingency)"
_HAS_USABLE_GOODPUT = f"IF(goodput_by_cluster,@ceiling>={MIN_GOODPUT_CEILING},TRUE)"
# Past some size, failures make a larger cluster slower. Until a size meets the deadline, accept any faster one.
_IS_FASTER = f"AND(N(previous.met)=0,@gpus>=fewest_gpus,OR(@days<N(previous.best_days),NOT({_HAS_USABLE_GOODPUT})))"

NODE_SEARCH = Table(
    "attempt",
    "Search for the fewest nodes",
    [
        Formula("step", "Step", "COLUMN()-COLUMN(header.step)", COUNT, condition=ALWAYS),
        Formula(
            "nodes",
            "Nodes tried",
            f"IF(@step=1,2^{_ITERATION_COUNT - 1},previous.fewest-2^({_ITERATION_COUNT}-@step))",
            COUNT,
        ),
        Formula("gpus", "GPUs", "@nodes*node_size", GPUS),
        *declare_cluster_percentile_columns("has_deadline"),
        Formula("subtotal", "Subtotal", "subtotal_hours+hours_by_goodput*(@stretch-1)", GPU_HOURS),
        Formula(
            "contingency",
            "Contingency",
            f"IF(goodput_by_cluster,{build_contingency_hours('@subtotal', '@confident')},contingency_hours)",
            GPU_HOURS,
        ),
        declare_chain_ends(_LINE_HOURS, condition="AND(has_deadline,line.live=1)", fallback="0"),
        *declare_total_days("(span.gpu_hours+span.by_goodput*(@stretch-1))", "@contingency"),
        Formula(
            "meets",
            "Meets the date",
            f"IF(AND(@gpus>=fewest_gpus,{_HAS_USABLE_GOODPUT},ROUND(@days,6)<=deadline+1-start),1,0)",
            COUNT,
        ),
        Formula("met", "Some size has met it", "MAX(@meets,N(previous.met))", COUNT),
        Formula("fewest", "Fewest so far", f"IF(OR(@meets=1,@step=1,{_IS_FASTER}),@nodes,previous.fewest)", COUNT),
        Formula(
            "best_days",
            "Days with those",
            f"IF(@fewest=@nodes,IF({_HAS_USABLE_GOODPUT},@days,1E99),previous.best_days)",
            DAYS,
        ),
    ],
    row_count=_ITERATION_COUNT,
    condition="has_deadline",
    is_transposed=True,
)

GPUS_FOR_MEMORY = Formula(
    "gpus_for_memory",
    "GPUs whose memory holds the model",
    "ROUNDUP(ROUND(state_gb/memory_gb,6),0)",
    GPUS,
    note="Weights and optimiser state alone, without activations.",
    condition="AND(plan_ok,N(memory_gb)>0)",
)

GPUS_FOR_DEADLINE = Formula(
    "gpus_for_deadline",
    "GPUs that meet the deadline",
    f'IF(MAX(attempt_meets)=1,INDEX(attempt_fewest,{_ITERATION_COUNT})*node_size,"out of reach")',
    GPUS,
    note='=IF(has_deadline,"Whole nodes at constant MFU, with contingency. They hold the largest run and the model.",'
    '"Needs a start and a deadline on the Assumptions sheet.")',
    condition="has_deadline",
    is_headline=True,
)

DIAGNOSTIC_RULES = [
    DiagnosticRule(
        "The plan as requested ends by the deadline",
        failure_condition="ROUND(request_days,6)>deadline+1-start",
        message=_DEADLINE_MISSED_MESSAGE,
        code="deadline_missed",
        condition="has_deadline",
    )
]

MODULE = ModelModule([DEADLINE, NODE_SEARCH], DIAGNOSTIC_RULES)
