"""The calculation model. Each quantity is declared once, as a spreadsheet formula, in the module for its subject."""

from ledger.compiler import FormulaGraph
from ledger.model.architecture import models, parts, shape, shape_options, weights
from ledger.model.cost import calendar, commitment, invoices, overspend, owners, periods, prices
from ledger.model.forecast import actuals, completion, diagnostics, phase_estimates, timeline, tracked_phases
from ledger.model.hardware import accelerators, cluster
from ledger.model.lines import line_items
from ledger.model.risk import contingency, distributions, percentiles
from ledger.model.schedule import line_schedule, stages
from ledger.model.sheets import SHEETS
from ledger.model.summary import (
    approval,
    baseline,
    cost_breakdown,
    headlines,
    listings,
    metadata,
    reconciliation,
    thresholds,
)
from ledger.model.throughput import (
    attainment,
    benchmarks,
    efficiency,
    measurement_context,
    reinforcement_learning,
    reliability,
    speed_diagnostics,
    typical_mfu,
)
from ledger.model.what_ifs import (
    bands,
    benchmark_benefit,
    budget_search,
    case_evaluations,
    cases,
    cluster_goodput,
    cluster_sizes,
    deadline_search,
    limits,
    sensitivities,
    shifted_distributions,
    variant_evaluation,
)
from ledger.model.workload import chinchilla, evidence_diagnostics, hybrids, memory, overheads, phases, training_totals

# Diagnostics are listed in module order. Those for a running job have the highest priority.
MODEL_MODULES = [
    module.MODULE
    for group in (
        (diagnostics, metadata),
        (
            shape,
            shape_options,
            weights,
            models,
            parts,
            measurement_context,
            cluster,
            accelerators,
            efficiency,
            attainment,
            benchmarks,
        ),
        (
            typical_mfu,
            reliability,
            phases,
            reinforcement_learning,
            training_totals,
            memory,
            evidence_diagnostics,
            hybrids,
            speed_diagnostics,
            overheads,
            line_items,
        ),
        (contingency, distributions, percentiles, cost_breakdown, prices, commitment, line_schedule, stages, listings),
        (invoices, calendar, periods, overspend, owners, baseline, reconciliation),
        (
            shifted_distributions,
            cluster_goodput,
            benchmark_benefit,
            variant_evaluation,
            bands,
            sensitivities,
            chinchilla,
        ),
        (limits, budget_search, deadline_search, cluster_sizes, cases, case_evaluations),
        (tracked_phases, actuals, phase_estimates, timeline, completion, thresholds, headlines, approval),
    )
    for module in group
]

MODEL = FormulaGraph(MODEL_MODULES, SHEETS)
