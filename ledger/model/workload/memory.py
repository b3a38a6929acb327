"""The memory required by each line's weights and optimiser state, excluding activations."""

from ledger.compiler import (
    ConditionalText,
    DiagnosticRule,
    Formula,
    ModelModule,
    Section,
    TableExtension,
    UnusedInputRule,
    build_text_formula,
)
from ledger.expressions.units import GIGABYTES
from ledger.model.architecture.models import lookup_model_column
from ledger.model.lines.line_items import LINE_TABLES, join_line_columns, lookup_largest_line
from ledger.model.lines.methods import METHODS, select_by_method

_STATE_BYTES = select_by_method(
    "memory",
    trained="@all_parameters*bytes_per_parameter",
    frozen="@all_parameters*bytes_per_weight",
    teacher=f"{lookup_model_column('parameters', '@teacher_row')}*bytes_per_weight",
)
_MEMORY_COLUMNS = [
    Formula("state_gb", "Weights and optimiser state", f"{_STATE_BYTES}/1E9", GIGABYTES, condition="@works=1"),
    Formula("gb_per_gpu", "On each of its GPUs", "@state_gb/MIN(@cluster,gpus)", GIGABYTES, condition="@works=1"),
]

PEAK_MEMORY = Section(
    "Memory",
    [Formula("state_gb", "Most that a line needs", f"MAX({join_line_columns('state_gb')})", GIGABYTES)],
    condition="inputs_ok",
)

_OVERSIZED_LINE_COUNT = "+".join(f'COUNTIF({name}_gb_per_gpu,">"&memory_gb)' for name in LINE_TABLES)
DIAGNOSTIC_RULES = [
    DiagnosticRule(
        "Each line's model fits in its GPUs' memory",
        failure_condition=f"MAX({join_line_columns('gb_per_gpu')})>memory_gb",
        message=build_text_formula(
            f"Weights and optimiser state need about [MAX({join_line_columns('gb_per_gpu')}):whole] GB on each GPU of "
            f"[{lookup_largest_line('gb_per_gpu')}], but a GPU has [memory_gb:whole] GB of memory.",
            ConditionalText(
                f"{_OVERSIZED_LINE_COUNT}>1", f" [{_OVERSIZED_LINE_COUNT}-1] more lines do not fit either."
            ),
        ),
        code="insufficient_gpu_memory",
        condition="AND(plan_ok,N(memory_gb)>0)",
    )
]
_WEIGHT_KIND_BY_SETTING = {"bytes_per_parameter": "trained", "bytes_per_weight": "frozen"}


def _build_line_count(weight_kind: str) -> str:
    """Return the formula that counts the lines whose method holds weights of `weight_kind`, "trained" or "frozen"."""
    method_numbers = [
        number
        for number, method in enumerate(METHODS, 1)
        if f"{{{weight_kind}}}" in method.memory.replace("teacher", "frozen")
    ]
    return "+".join(f"COUNTIF({name}_method_number,{number})" for name in LINE_TABLES for number in method_numbers)


UNUSED_INPUT_RULES = [
    rule
    for name, weight_kind in _WEIGHT_KIND_BY_SETTING.items()
    for rule in (
        UnusedInputRule([name], condition="memory_gb=0", reason="the accelerator's memory is not known"),
        UnusedInputRule(
            [name], condition=f"{_build_line_count(weight_kind)}=0", reason=f"no line has {weight_kind} weights"
        ),
    )
]

MODULE = ModelModule(
    [*(TableExtension(name, _MEMORY_COLUMNS) for name in LINE_TABLES), PEAK_MEMORY],
    DIAGNOSTIC_RULES,
    UNUSED_INPUT_RULES,
)
