"""The accelerator catalog: dense peak throughputs, and lookup by id, name or alias."""

import re
from difflib import get_close_matches
from functools import cache
from typing import NamedTuple

from ledger.catalog.csv_resources import read_csv_resource
from ledger.text import normalize_name


class Accelerator(NamedTuple):
    """A catalog row. Peaks are dense TFLOP/s per `unit`; None if the device lacks the precision or no source has it."""

    id: str
    name: str
    unit: str  # what counts as one "GPU": a module or a GCD, a chip or a core
    tf32: float | None
    bf16: float | None
    fp16: float | None
    fp8: float | None
    fp4: float | None
    sparse_headlines: tuple[float, ...]  # sparse peaks; one may equal a lower precision's dense peak: 1,979 on an H100
    memory_gb: float | None
    gpus_per_node: int | None
    source: str


# Accepted in addition to each id and name. Matching is exact, as "H100" is a substring of three device names.
ALIASES = {
    "v100-sxm": ("V100", "V100 32GB", "V100 SXM2", "V100 SXM2 32GB"),
    "a100-sxm-40": ("A100 40", "A100 40GB", "A100 40GB SXM", "A100 SXM4 40GB"),
    "a100-sxm-80": ("A100", "A100 80", "A100 80GB", "A100 SXM", "A100 SXM4", "A100 80GB SXM", "A100 SXM4 80GB"),
    "a100-pcie-40": ("A100 40GB PCIe",),
    "a100-pcie-80": ("A100 PCIe", "A100 80GB PCIe"),
    "a800": ("A800 SXM", "A800 SXM4 80GB", "A800 80GB PCIe"),
    "h100-sxm": ("H100", "H100 SXM5", "H100 80GB", "H100 80GB HBM3", "H100 SXM 80GB", "H100 SXM5 80GB", "HGX H100"),
    "h100-pcie": ("H100 PCIe 80GB", "H100 80GB PCIe"),
    "h100-nvl": ("H100 NVL 94GB",),
    "h800-sxm": ("H800", "H800 SXM5"),
    "h200-sxm": ("H200", "H200 SXM5", "H200 141GB", "HGX H200"),
    "h200-nvl": ("H200 PCIe",),
    "b200": ("B200 SXM", "HGX B200"),
    "b300": ("B300 SXM", "HGX B300"),
    "rtx4090": ("4090",),
    "rtx5090": ("5090",),
    "rtx-pro-6000": ("RTX PRO 6000 Blackwell Workstation Edition", "RTX PRO 6000 Blackwell Server Edition"),
    "mi250x": ("MI250X module",),
    "tpu-v3": ("v3",),
    "tpu-v4": ("v4",),
    "tpu-v5e": ("v5e", "TPU v5 lite", "v5litepod"),
    "tpu-v5p": ("v5p",),
    "tpu-v6e": ("v6e", "Trillium", "TPU Trillium"),
    "tpu-v7": ("v7", "v7x", "TPU v7x", "Ironwood", "TPU Ironwood"),
    "trainium2": ("trn2",),
    "trainium3": ("trn3",),
    "max-1550": ("GPU Max 1550",),
    "ascend-910b": ("910B",),
}

_VENDOR_PREFIX_PATTERN = "^(?:nvidia|tesla|geforce|amd|instinct|google|cloud|aws|amazon|intel|habana|huawei)+"


@cache
def load_accelerators() -> tuple[Accelerator, ...]:
    """Return the devices in accelerators.csv."""
    return tuple(map(_parse_row, read_csv_resource("accelerators.csv")))


def find_accelerator(name: str) -> Accelerator:
    """Return the device with the id, name or alias `name`, ignoring case, separators and vendor; else ValueError."""
    devices_by_name = _index_accelerators()
    normalized_name = _normalize_device_name(name)
    if normalized_name in devices_by_name:
        return devices_by_name[normalized_name]
    similar_ids = dict.fromkeys(
        devices_by_name[match].id for match in get_close_matches(normalized_name[:80], devices_by_name, n=3)
    )
    suggestion = f" Did you mean {' or '.join(similar_ids)}?" if similar_ids else ""
    raise ValueError(
        f"{name[:80]!r} is not in the accelerator catalog.{suggestion} `flops-ledger list accelerators` shows it; "
        "hardware.peak_tflops describes another device by its dense peak."
    )


def _normalize_device_name(name: str) -> str:
    return re.sub(_VENDOR_PREFIX_PATTERN, "", normalize_name(name))


@cache
def _index_accelerators() -> dict[str, Accelerator]:
    """Map each normalized id, name and alias to its device."""
    return {
        _normalize_device_name(name): device
        for device in load_accelerators()
        for name in (device.id, device.name, *ALIASES.get(device.id, ()))
    }


def _parse_row(row: dict[str, str]) -> Accelerator:
    def parse_optional_float(column: str) -> float | None:
        return float(row[column]) if row[column] else None

    return Accelerator(
        id=row["id"],
        name=row["name"],
        unit=row["unit"],
        tf32=parse_optional_float("tf32"),
        bf16=parse_optional_float("bf16"),
        fp16=parse_optional_float("fp16"),
        fp8=parse_optional_float("fp8"),
        fp4=parse_optional_float("fp4"),
        sparse_headlines=tuple(map(float, row["sparse_headlines"].split())),
        memory_gb=parse_optional_float("memory_gb"),
        gpus_per_node=int(row["gpus_per_node"]) if row["gpus_per_node"] else None,
        source=row["source"],
    )
