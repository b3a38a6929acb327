"""Tests the accelerator catalog and its name lookup."""

import re

import pytest

from ledger.catalog.accelerators import ALIASES, find_accelerator, load_accelerators


@pytest.mark.parametrize(
    ("name", "device_id"),
    [
        ("H100", "h100-sxm"),
        ("NVIDIA H100 80GB HBM3", "h100-sxm"),
        ("H100 NVL", "h100-nvl"),
        ("h100_pcie", "h100-pcie"),
        ("A100", "a100-sxm-80"),
        ("A100 40GB", "a100-sxm-40"),
        ("NVIDIA A100-SXM4-40GB", "a100-sxm-40"),
        ("H20", "h20"),
        ("H200", "h200-sxm"),
        ("GH200", "gh200"),
        ("AMD Instinct MI300X", "mi300x"),
        ("MI250X GCD", "mi250x-gcd"),
        ("TPU v5p", "tpu-v5p"),
        ("v5e", "tpu-v5e"),
        ("Trillium", "tpu-v6e"),
        ("trn2", "trainium2"),
        ("MI250", "mi250"),
        ("NVIDIA A800-SXM4-80GB", "a800"),
        ("Huawei Ascend 910B", "ascend-910b"),
        ("Intel Max 1550", "max-1550"),
        (" Intel Gaudi 3 ", "gaudi3"),
    ],
)
def test_find_accelerator_resolves_aliases(name, device_id):
    assert find_accelerator(name).id == device_id


def test_ids_names_and_aliases_are_unambiguous():
    expected = [(name, device.id) for device in load_accelerators() for name in (device.id, device.name)]
    expected += [(alias, device) for device, aliases in ALIASES.items() for alias in aliases]
    assert [(name, find_accelerator(name).id) for name, _ in expected] == expected


@pytest.mark.parametrize(
    "name", ["h900", "H1000", "A10", "L40", "MI300", "910B3", "RTX 6000", "V100 PCIe", "TPU v5", "NVIDIA", ""]
)
def test_similar_but_unknown_name_is_rejected(name):
    with pytest.raises(ValueError, match=r"hardware\.peak_tflops"):
        find_accelerator(name)


def test_unknown_name_error_suggests_catalog_ids():
    with pytest.raises(ValueError) as error:
        find_accelerator("H100 NLV")
    assert re.findall(r"h100-\w+", str(error.value))[0] == "h100-nvl"


@pytest.mark.parametrize(
    ("device_id", "bf16", "fp16", "fp8"),
    [
        ("v100-sxm", None, 125, None),
        ("a100-sxm-80", 312, 312, None),
        ("h100-sxm", 989.5, 989.5, 1979),
        ("b200", 2250, 2250, 4500),
        ("mi250x-gcd", 191.5, 191.5, None),
        ("tpu-v5p", 459, None, 459),
        ("l4", 121, 121, 242.5),
        ("rtx5090", 209.5, 209.5, 419),
        ("trainium3", 671, 671, 2517),
        ("gaudi3", 1677, 459, 1677),
    ],
)
def test_catalog_has_dense_peak_for_each_precision(device_id, bf16, fp16, fp8):
    accelerator = find_accelerator(device_id)
    assert (accelerator.bf16, accelerator.fp16, accelerator.fp8) == (bf16, fp16, fp8)


@pytest.mark.parametrize("device", load_accelerators(), ids=lambda device: device.id)
def test_row_is_complete_and_peaks_increase_at_lower_precision(device):
    peak = device.bf16 or device.fp16
    peaks = [value for value in (device.tf32, peak, device.fp8, device.fp4) if value]
    assert peaks == sorted(peaks)
    assert all(headline > 1.9 * peak for headline in device.sparse_headlines)
    assert device.unit
    assert 0 < len(device.source) <= 110
