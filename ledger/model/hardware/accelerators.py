"""The accelerator catalog, and the specifications of the selected accelerator."""

from ledger.catalog.accelerators import load_accelerators
from ledger.compiler import ALWAYS, POSITION, Formula, Input, LabelColumn, ModelModule, Section, Table
from ledger.compiler.constraints import TEXT_CONSTRAINT, accept_count, accept_number
from ledger.compiler.declarations import Row
from ledger.compiler.text_formulas import quote_text
from ledger.compiler.violation_flags import declare_invalid_column
from ledger.expressions.units import COUNT, FLOPS, GIGABYTES, RATIO, TFLOPS, Unit

PRECISIONS = ("bf16", "fp16", "fp8", "fp4", "tf32")
_SPARSE_PEAK_COLUMNS = ("sparse_1", "sparse_2", "sparse_3")
PEAK_CONSTRAINT = accept_number(1, 1e6)


def lookup_peak_tflops(precision: str) -> str:
    """Return the formula for the selected device's dense peak at `precision`, in TFLOP/s, or 0 if it has none."""
    return f"SUMIF(peak_precision,{precision},peak_dense)"


def lookup_catalog_column(column: str) -> str:
    """Return the formula for the numeric `column` of the selected device, or 0 if it is not in the catalog."""
    return f"IF(device_row>0,N(INDEX(device_{column},device_row)),0)"


def _build_custom_peak_match_count(column: str) -> str:
    """Return the formula that counts the values in `column` within 0.3% of the custom peak."""
    return f'COUNTIFS({column},">"&custom_peak*0.997,{column},"<"&custom_peak*1.003)'


def _load_catalog_rows() -> list[Row]:
    return [
        {
            **{field: getattr(device, field) for field in ("id", "name", "unit", "source", *PRECISIONS)},
            **dict(zip(_SPARSE_PEAK_COLUMNS, device.sparse_headlines, strict=False)),
            "memory": device.memory_gb,
            "node_size": device.gpus_per_node,
        }
        for device in load_accelerators()
    ]


_SPECIFICATION_INPUTS = [
    *(
        Input(name, name.upper(), constraint=PEAK_CONSTRAINT, unit=TFLOPS, note="Dense peak.", width=9)
        for name in PRECISIONS
    ),
    Input("memory", "Memory", constraint=accept_number(1, 1e5), unit=GIGABYTES, note="Of one unit.", width=9),
    Input("node_size", "Node size", constraint=accept_count(1, 1000), unit=COUNT, note="Units in a node.", width=8),
]

CATALOG = Table(
    "device",
    "Accelerators",
    [
        Input("id", "Id", constraint=TEXT_CONSTRAINT, note="What the Accelerator cell takes.", width=20),
        Input("name", "Name", constraint=TEXT_CONSTRAINT, note="The maker's name for it.", width=22),
        Input("unit", "One “GPU” is", constraint=TEXT_CONSTRAINT, note="What the figures in this row count.", width=22),
        *_SPECIFICATION_INPUTS,
        *(
            Input(name, "Sparse headline", constraint=PEAK_CONSTRAINT, unit=TFLOPS, note="Not for training.", width=9)
            for name in _SPARSE_PEAK_COLUMNS
        ),
        Input("source", "Source", constraint=TEXT_CONSTRAINT, note="Where the figures were read.", width=44),
    ],
    working_columns=[
        POSITION,
        declare_invalid_column(_SPECIFICATION_INPUTS, condition="@position=device_found"),
    ],
    hint="Dense peaks. Sparse headlines are listed only to catch them when typed as a custom peak.",
    load_reference_rows=_load_catalog_rows,
)

PEAKS = Table(
    "peak",
    "Peaks of the chosen device",
    [
        LabelColumn("precision", "Precision", PRECISIONS),
        Formula("listed", "In the catalog", tuple(lookup_catalog_column(name) for name in PRECISIONS), TFLOPS),
        Formula(
            "dense",
            "Used",
            "IF(AND(ISNUMBER(custom_peak),COUNTIF(precision,@precision)=1),custom_peak,@listed)",
            TFLOPS,
        ),
    ],
    row_count=len(PRECISIONS),
    condition=ALWAYS,
)

DEVICE = Section(
    "Device",
    [
        # Compared with =, because MATCH would treat * or ? in the input as a wildcard.
        Formula(
            "device_found",
            "Position in the catalog",
            "SUMPRODUCT(MAX((device_id=accelerator)*device_position))",
            COUNT,
            condition="ISTEXT(accelerator)",
            fallback="0",
        ),
        Formula(
            "device_row",
            "Row of the catalog",
            "MATCH(device_found,device_position,0)",
            COUNT,
            condition="device_found>0",
            fallback="0",
        ),
        Formula(
            "device_label",
            "Device",
            'IF(device_row>0,INDEX(device_name,device_row),IF(ISBLANK(accelerator),"custom device",accelerator))',
        ),
        Formula(
            "peak_flops",
            "Dense peak",
            "peak_tflops*1E12",
            Unit("FLOP/s", FLOPS.number_format),
            report_label="dense peak",
        ),
        Formula(
            "peak_16_tflops",
            "Dense 16-bit peak",
            f'IF(OR(precision="bf16",precision="fp16"),peak_tflops,MAX({lookup_peak_tflops(quote_text("bf16"))},{lookup_peak_tflops(quote_text("fp16"))}))',
            TFLOPS,
            note="0 when unknown.",
            report_label="dense 16-bit peak in TFLOP/s",
            is_explained=False,
        ),
        Formula(
            "memory_gb",
            "Memory of one GPU",
            f"IF(ISBLANK(custom_memory),{lookup_catalog_column('memory')},custom_memory)",
            GIGABYTES,
            note="0 when unknown.",
        ),
        Formula("listed_peak", "Catalog peak", "SUMIF(peak_precision,precision,peak_listed)", TFLOPS),
        Formula(
            "sparse_matches",
            "Sparse headlines near the custom peak",
            "+".join(_build_custom_peak_match_count(f"device_{name}") for name in _SPARSE_PEAK_COLUMNS),
            RATIO,
        ),
        Formula(
            "dense_matches",
            "Dense peaks near it at this precision",
            f"CHOOSE(MATCH(precision,peak_precision,0),"
            f"{','.join(_build_custom_peak_match_count(f'device_{name}') for name in PRECISIONS)})",
            RATIO,
        ),
    ],
    condition="inputs_ok",
)

MODULE = ModelModule([CATALOG, PEAKS, DEVICE])
