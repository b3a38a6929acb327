"""Tests the model presets against reference counts, and their name lookup."""

import pytest

import ledger
from ledger.catalog.presets import find_preset, load_presets
from ledger.catalog.published_models import load_published_models
from tests.catalog.oracle import count_weights_and_flops

# Parameters, and FLOPs per training token at 512 tokens with windows ignored, counted by transformers and PyTorch.
PYTORCH_COUNTS = {
    "deepseek-v2-lite": (15_706_484_224, 15_132_524_544),
    "deepseek-v3": (671_026_404_352, 227_423_158_272),
    "falcon-40b": (41_303_293_952, 250_827_767_808),
    "falcon-7b": (6_921_720_704, 42_421_911_552),
    "gemma-2-9b": (9_241_705_984, 56_503_566_336),
    "gemma-3-1b": (999_885_952, 6_162_087_936),
    "gemma-3-27b": (27_009_346_304, 163_608_231_936),
    "glm-4.5-air": (106_852_245_504, 80_286_842_880),
    "gpt-oss-120b": (116_829_156_672, 31_692_570_624),
    "gpt-oss-20b": (20_914_757_184, 22_246_834_176),
    "gpt2": (124_439_808, 797_815_296),
    "granite-3-8b": (8_170_864_640, 50_029_830_144),
    "kimi-k2": (1_026_408_209_408, 193_954_185_216),
    "llama-2-70b": (68_976_648_192, 416_305_643_520),
    "llama-2-7b": (6_738_415_616, 40_447_770_624),
    "llama-3.1-405b": (405_853_388_800, 2_435_170_959_360),
    "llama-3.1-70b": (70_553_706_496, 421_036_818_432),
    "llama-3.1-8b": (8_030_261_248, 45_833_256_960),
    "llama-3.2-1b": (1_235_814_400, 7_615_807_488),
    "llama-4-maverick": (400_711_848_960, 98_408_202_240),
    "llama-4-scout": (107_769_861_120, 98_337_423_360),
    "mistral-7b-v0.1": (7_241_732_096, 43_467_669_504),
    "mixtral-8x7b": (46_702_792_704, 77_296_828_416),
    "olmo-2-7b": (7_298_617_344, 42_127_589_376),
    "olmoe-1b-7b": (6_919_161_856, 7_274_496_000),
    "opt-6.7b": (6_658_473_984, 40_695_496_704),
    "phi-3-mini-128k": (3_821_079_552, 22_938_255_360),
    "phi-4": (14_659_507_200, 86_130_032_640),
    "pythia-6.9b-h2ogpt": (6_857_302_016, 40_699_428_864),
    "qwen1.5-moe-a2.7b": (14_315_784_192, 14_568_554_496),
    "qwen2.5-0.5b": (494_032_768, 3_095_887_872),
    "qwen2.5-7b": (7_615_616_512, 43_038_277_632),
    "qwen3-0.6b": (596_049_920, 3_928_227_840),
    "qwen3-235b-a22b": (235_093_634_560, 134_136_987_648),
    "qwen3-30b-a3b": (30_532_122_624, 19_457_900_544),
    "qwen3-32b": (32_762_123_264, 195_122_429_952),
    "smollm2-135m": (134_515_008, 913_047_552),
    "smollm3-3b": (3_075_098_624, 18_902_679_552),
    "starcoder2-15b": (15_957_889_024, 95_428_804_608),
}
# Parameters, and causal FLOPs per token at 8k and 128k without multi-token prediction, from the models that
# transformers builds.
CAUSAL_COUNTS = {
    "deepseek-v3.2": (671_877_929_216, 264_101_406_144, 453_350_577_984),
    "ernie-4.5-21b-a3b": (21_825_437_888, 23_635_660_800, 76_483_891_200),
    "falcon-h1-7b": (7_585_654_880, 47_162_406_912, 96_990_738_432),
    "gemma-4-26b-a4b": (25_233_141_760, 26_124_217_344, 56_396_862_144),
    "gemma-4-31b": (30_697_345_280, 196_949_028_864, 318_039_608_064),
    "gemma-4-e2b": (4_628_569_344, 15_427_630_080, 36_577_224_000),
    "glm-5.2": (743_377_000_704, 271_400_253_408, 307_035_622_368),
    "glm-5": (743_911_199_232, 280_388_697_408, 402_763_583_808),
    "granite-4.0-h-small": (32_207_337_984, 54_411_190_272, 66_490_785_792),
    "hunyuan-a13b": (80_393_183_232, 82_926_280_704, 179_563_044_864),
    "jamba-v0.1": (51_570_323_328, 71_905_935_360, 83_985_530_880),
    "kimi-k2.5": (1_026_408_209_408, 220_822_450_176, 681_357_029_376),
    "kimi-linear-48b-a3b": (49_122_675_072, 20_653_983_744, 47_078_098_944),
    "lfm2-8b-a1b": (8_339_929_856, 9_949_888_512, 19_009_585_152),
    "lfm2.5-1.2b": (1_170_340_608, 7_625_687_040, 16_685_383_680),
    "minimax-m2.5": (228_689_748_992, 81_216_331_776, 362_066_927_616),
    "mistral-small-4-119b": (118_972_826_624, 43_820_875_776, 152_537_235_456),
    "nemotron-3-nano-30b-a3b": (31_577_937_344, 20_825_554_944, 38_944_948_224),
    "nemotron-3-super-120b-a12b": (120_668_687_360, 75_884_986_368, 100_044_177_408),
    "nemotron-3-ultra-550b-a55b": (549_308_968_960, 336_841_211_904, 409_318_785_024),
    "nemotron-h-56b": (56_324_350_464, 340_268_974_080, 400_666_951_680),
    "qwen3-next-80b-a3b": (79_674_391_296, 24_250_515_456, 60_489_302_016),
    "qwen3-vl-30b-a3b": (30_532_122_624, 27_914_797_056, 172_869_943_296),
    "qwen3-vl-8b": (8_190_735_360, 52_657_225_728, 161_373_585_408),
    "qwen3.5-27b": (26_895_998_464, 159_481_921_536, 231_959_494_656),
    "qwen3.5-35b-a3b": (34_660_610_688, 20_068_515_840, 50_267_504_640),
    "qwen3.5-397b-a17b": (396_346_350_336, 105_161_441_280, 195_758_407_680),
    "qwen3.5-4b": (4_205_751_296, 27_146_256_384, 51_305_447_424),
}


@pytest.mark.parametrize("name", CAUSAL_COUNTS)
def test_preset_causal_flops_and_parameters_match_transformers(name):
    parameters, *flops = CAUSAL_COUNTS[name]
    for length, expected in zip((8192, 131072), flops, strict=True):
        estimate = ledger.estimate(
            model={"preset": name, "mtp_layers": 0}, tokens="1T", sequence_length=length, attention="causal"
        )
        assert estimate["flops_per_token"] == pytest.approx(expected, rel=1e-4)
    assert estimate["model"]["parameters"] == pytest.approx(parameters, rel=1e-4)


@pytest.mark.parametrize("name", sorted(load_presets().keys() - {"gpt-3-175b", *CAUSAL_COUNTS}))
def test_preset_matches_pytorch(name):
    parameters, flops_per_token = PYTORCH_COUNTS[name]
    shape = load_presets()[name]
    shape.pop("local_attention", None)
    weights, flops = count_weights_and_flops(shape, 512)
    assert weights == pytest.approx(parameters, rel=1e-3)
    assert flops == pytest.approx(flops_per_token, rel=3e-5 if name == "qwen1.5-moe-a2.7b" else 0, abs=0)


def test_gpt_3_matches_its_published_size():
    weights, flops = count_weights_and_flops(load_presets()["gpt-3-175b"], 2048)
    assert weights == pytest.approx(174.6e9, rel=1e-3)
    assert flops / 3 == pytest.approx(3.59e11, rel=2e-3)


def test_presets_have_expected_local_attention():
    actual = {
        name: tuple(shape["local_attention"].values())
        for name, shape in load_presets().items()
        if "local_attention" in shape
    }
    assert actual == {
        "gemma-2-9b": ("sliding", 4096, 21),
        "gemma-3-1b": ("sliding", 512, 22),
        "gemma-3-27b": ("sliding", 1024, 52),
        "gpt-oss-120b": ("sliding", 128, 18),
        "gpt-oss-20b": ("sliding", 128, 12),
        "llama-4-maverick": ("chunked", 8192, 36),
        "llama-4-scout": ("chunked", 8192, 36),
        "mistral-7b-v0.1": ("sliding", 4096, 32),
        "phi-3-mini-128k": ("sliding", 262144, 32),
        "starcoder2-15b": ("sliding", 4096, 40),
    }


def test_presets_have_expected_mtp_layers():
    actual = {name: shape["mtp_layers"] for name, shape in load_presets().items() if "mtp_layers" in shape}
    other_names = "deepseek-v3.2 ernie-4.5-21b-a3b glm-5 glm-5.2 nemotron-3-super-120b-a12b nemotron-3-ultra-550b-a55b"
    qwen_names = [name for name in load_presets() if name.startswith("qwen3.5")]
    assert actual == dict.fromkeys(["deepseek-v3", "glm-4.5-air", *other_names.split(), *qwen_names], 1) | {
        "minimax-m2.5": 3
    }


def test_names_ignore_case_spaces_and_hyphens():
    for name in load_presets():
        for variant in (name.upper(), name.replace("-", " "), name.replace("-", "")):
            assert find_preset(variant)[0] == name
    assert find_preset("Llama3.1 8B")[0] == "llama-3.1-8b"


@pytest.mark.parametrize("name", ["Gemma 31B", "llama-27b", "llama"])
def test_name_with_different_size_is_rejected(name):
    with pytest.raises(ValueError, match=repr(name)):
        find_preset(name)


def test_unknown_name_error_suggests_presets():
    with pytest.raises(ValueError) as error:
        find_preset("mixtral-8x22b")
    words = (word.strip(".,?`'") for word in str(error.value).split())
    assert next(word for word in words if word in load_presets()) == "mixtral-8x7b"


def test_mutating_a_returned_shape_does_not_change_the_preset():
    find_preset("mixtral-8x7b")[1]["experts"]["active"] = 8
    assert find_preset("mixtral-8x7b")[1]["experts"]["active"] == 2


def test_published_models_are_sorted_by_tokens_per_parameter():
    ratios = [round(model.tokens / model.active_parameters) for model in load_published_models()]
    assert ratios == [2, 20, 29, 39, 297, 400, 1868, 3642]
