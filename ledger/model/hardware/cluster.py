"""The cluster, and the dense peak that MFU is measured against."""

from ledger.compiler import (
    ConditionalText,
    DiagnosticRule,
    Formula,
    Input,
    ModelModule,
    Section,
    UnusedInputRule,
    ValidationRule,
    build_text_formula,
)
from ledger.compiler.constraints import TEXT_CONSTRAINT, accept_choice, accept_count, accept_number, accept_size
from ledger.compiler.declarations import declare_annotations
from ledger.expressions.units import GIGABYTES, GPUS, TFLOPS
from ledger.model.hardware.accelerators import PEAK_CONSTRAINT, PRECISIONS, lookup_catalog_column, lookup_peak_tflops

PRECISION_CONSTRAINT = accept_choice(*PRECISIONS)
GPU_COUNT_CONSTRAINT = accept_size(1, 1e8)


HARDWARE = Section(
    "Hardware",
    [
        Input(
            "accelerator",
            "Accelerator",
            key="hardware.accelerator",
            constraint=TEXT_CONSTRAINT,
            note="An id from the Reference sheet, or any name with a custom peak.",
            required="ISBLANK(custom_peak)",
            dropdown_source="device_id",
        ),
        *declare_annotations("hardware"),
        Input(
            "precision",
            "Precision",
            key="hardware.precision",
            constraint=PRECISION_CONSTRAINT,
            note="Names the peak that MFU is measured against.",
            required=True,
            default="bf16",
        ),
        Input(
            "gpus",
            "GPUs",
            key="hardware.gpus",
            constraint=GPU_COUNT_CONSTRAINT,
            unit=GPUS,
            note="The size of the cluster. It changes days, and GPU-hours only through a typical goodput.",
            required=True,
        ),
        Formula(
            "peak_tflops",
            "Dense peak",
            lookup_peak_tflops("precision"),
            TFLOPS,
            note="Of one GPU, without sparsity.",
            report_label="dense peak in TFLOP/s",
        ),
        Formula(
            "node_size",
            "Node size",
            f"IF(ISBLANK(custom_node_size),MAX(1,{lookup_catalog_column('node_size')}),custom_node_size)",
            GPUS,
            note="1 when unknown.",
            is_explained=False,
        ),
    ],
    condition="inputs_ok",
    rules=[
        ValidationRule(
            input_name="accelerator",
            violation_condition="AND(device_row=0,ISBLANK(custom_peak),NOT(ISBLANK(accelerator)))",
            message="must be an id from the Reference sheet, such as h100-sxm, unless a custom peak is given",
            code="unknown_name",
        ),
        ValidationRule(
            input_name="precision",
            violation_condition=f"AND(device_row>0,COUNTIF(peak_precision,precision)=1,{lookup_peak_tflops('precision')}<=0)",
            message="has no dense peak on this accelerator: pick another, or give a custom peak",
            code="unsupported_precision",
        ),
    ],
    verifies_formulas=True,
)

CUSTOM_DEVICE = Section(
    "A device that is not in the catalog",
    [
        Input(
            "custom_peak",
            "Custom peak",
            key="hardware.peak_tflops",
            constraint=PEAK_CONSTRAINT,
            unit=TFLOPS,
            note="Dense, at the plan's precision. It replaces the catalog's.",
        ),
        Input(
            "custom_node_size",
            "Custom node size",
            key="hardware.gpus_per_node",
            constraint=accept_count(1, 1000),
            unit=GPUS,
            note="Replaces the catalog's.",
        ),
        Input(
            "custom_memory",
            "Custom memory",
            key="hardware.memory_gb",
            constraint=accept_number(1, 1e5),
            unit=GIGABYTES,
            note="Of one GPU. Replaces the catalog's.",
        ),
    ],
)

REFERENCE_HARDWARE = Section(
    "The hardware that the MFU and the price were stated for",
    [
        Input(
            "stated_accelerator",
            "Stated for accelerator",
            key="hardware.stated_for.accelerator",
            constraint=TEXT_CONSTRAINT,
            note="Another accelerator raises a warning. Update this once you have revised MFU and price.",
            dropdown_source="device_id",
        ),
        Input(
            "stated_precision",
            "Stated for precision",
            key="hardware.stated_for.precision",
            constraint=PRECISION_CONSTRAINT,
            note="Likewise for the precision.",
        ),
    ],
)


# A typical MFU is derived from the hardware, so only a numeric one can be stale.
_HAS_NUMERIC_MFU = "OR(NOT(ISTEXT(mfu_base)),COUNT(phase_own_mfu,overhead_own_mfu)>0)"
DIAGNOSTIC_RULES = [
    DiagnosticRule(
        "MFU and price were stated for this hardware",
        failure_condition=f"OR(AND(ISTEXT(stated_accelerator),stated_accelerator<>accelerator,OR(priced,{_HAS_NUMERIC_MFU})),"
        f"AND(ISTEXT(stated_precision),stated_precision<>precision,{_HAS_NUMERIC_MFU}))",
        message=build_text_formula(
            ConditionalText(
                _HAS_NUMERIC_MFU,
                ConditionalText("priced", "The MFU and the price were", "The MFU was"),
                "The price was",
            ),
            " stated for other hardware ([stated_accelerator], "
            "[stated_precision]), not for [accelerator] in [precision]. That rarely carries over: revise, "
            "then update “Stated for” on the Options sheet.",
        ),
        code="stated_hardware_mismatch",
    ),
    DiagnosticRule(
        "A custom peak is not a sparse headline",
        failure_condition="AND(sparse_matches>0,dense_matches=0)",
        message=build_text_formula(
            "The custom peak of [custom_peak:whole] TFLOP/s equals a known sparse headline. Training reaches only "
            "the dense peak, usually half of it, so the hours may be half of what is needed."
        ),
        code="sparse_peak",
        condition="AND(plan_ok,ISNUMBER(custom_peak))",
    ),
    DiagnosticRule(
        "A custom peak agrees with the catalog",
        failure_condition="ABS(peak_tflops-listed_peak)>listed_peak/100",
        message=build_text_formula(
            "The custom peak of [peak_tflops:whole] TFLOP/s is used, not the catalog's [listed_peak:whole] for "
            "[accelerator]."
        ),
        code="custom_peak_mismatch",
        condition="AND(plan_ok,ISNUMBER(custom_peak),N(listed_peak)>0)",
    ),
    DiagnosticRule(
        "MFU is measured against a 16-bit peak",
        failure_condition=f'AND(OR(precision="fp8",precision="fp4"),{_HAS_NUMERIC_MFU})',
        message=build_text_formula(
            "Each MFU is a share of the [precision] peak of [peak_tflops:whole] TFLOP/s. An MFU that was measured "
            "against the bf16 peak would make the hours far too few."
        ),
        code="low_precision_peak",
        level="Note",
    ),
]

UNUSED_INPUT_RULES = [
    UnusedInputRule(
        ["accelerator", "precision"],
        condition="ISNUMBER(custom_peak)",
        reason="the custom peak replaces the catalog's",
        label="The catalog's peak",
        is_inline_only=True,
    )
]

MODULE = ModelModule([HARDWARE, CUSTOM_DEVICE, REFERENCE_HARDWARE], DIAGNOSTIC_RULES, UNUSED_INPUT_RULES)
