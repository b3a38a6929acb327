"""Each model_type's keys, defaults and rules, as transformers 5.27 builds it."""

from typing import NamedTuple

from ledger.catalog import attention_families, expert_rules, recurrent_families, shape_adjustments, window_rules
from ledger.catalog.config_file import Keys
from ledger.catalog.expert_rules import ExpertReader, Routing
from ledger.catalog.parts import PartsReader
from ledger.catalog.shape_adjustments import ShapeAdjustment
from ledger.catalog.window_rules import WindowRule, make_periodic_rule


class KeyNames(NamedTuple):
    """A family's config key, or key aliases, for each size. None if the family has no key for that size."""

    layers: Keys = "num_hidden_layers"
    width: Keys = "hidden_size"
    heads: Keys = "num_attention_heads"
    ffn_width: Keys | None = "intermediate_size"
    kv_heads: Keys | None = "num_key_value_heads"
    head_dim: Keys | None = "head_dim"


class Family(NamedTuple):
    """How to read the config of one `model_type`. The sizes are the defaults for missing keys."""

    layers: int
    width: int
    heads: int
    ffn_width: int | None  # None: 4 × width, or every layer has experts
    vocab: int
    kv_heads: int | None = None  # None: heads
    head_dim: int | None = None  # None: width ÷ heads
    has_gated_mlp: bool = True
    has_tied_embeddings: bool = False
    keys: KeyNames = KeyNames()
    windows: WindowRule = window_rules.NO_WINDOWS
    experts: ExpertReader | None = None
    adjustments: tuple[ShapeAdjustment, ...] = ()
    parts: PartsReader | None = None  # for layers that the simple shape cannot express; it reads layer_types itself


class MultimodalWrapper(NamedTuple):
    """A multimodal `model_type`. Only the language model in its `text_config` is counted."""

    text_type: str
    allows_any_text_type: bool = False  # if true, text_config's own model_type selects the family
    has_tied_embeddings: bool | None = None  # default of the outer tie_word_embeddings; None if that is not read


_NO_HEAD_KEYS = KeyNames(kv_heads=None, head_dim=None)
_GPT2_KEYS = KeyNames(
    ("n_layer", "num_hidden_layers"),
    ("n_embd", "hidden_size"),
    ("n_head", "num_attention_heads"),
    "n_inner",
    None,
    None,
)
_BLOOM_KEYS = _GPT2_KEYS._replace(width=("hidden_size", "n_embed"), ffn_width=None)
_FALCON_KEYS = _NO_HEAD_KEYS._replace(width=("hidden_size", "n_embed"), ffn_width="ffn_hidden_size")
_MPT_KEYS = KeyNames(
    ("n_layers", "num_hidden_layers"), ("d_model", "hidden_size"), ("n_heads", "num_attention_heads"), None, None, None
)
_LOCAL_EXPERT_KEYS = ("num_local_experts", "num_experts")
_ROUTED_EXPERT_KEYS = ("n_routed_experts", "num_local_experts")
_EXPERT_WIDTH_KEY = "moe_intermediate_size"
_WINDOW_PATTERN_KEY = "sliding_window_pattern"
_OPTIONAL_WINDOW_RULE = window_rules.make_uniform_rule(None)

# Positional numbers are layers, width, heads, MLP width and vocabulary.
# fmt: off
FAMILIES = {
    "apertus": Family(32, 4096, 32, 14336, 131072, has_gated_mlp=False),
    "arcee": Family(32, 2560, 32, 18432, 32000, has_gated_mlp=False),
    "bloom": Family(2, 64, 8, None, 250880, has_gated_mlp=False, has_tied_embeddings=True, keys=_BLOOM_KEYS),
    "cohere": Family(40, 8192, 64, 22528, 256000, has_tied_embeddings=True),
    "cohere2": Family(
        40, 8192, 64, 22528, 256000, has_tied_embeddings=True, windows=make_periodic_rule(4, 4096, _WINDOW_PATTERN_KEY),
    ),
    "deepseek_v2": Family(
        32, 4096, 32, 11008, 102400, keys=_NO_HEAD_KEYS,
        adjustments=(shape_adjustments.make_latent_attention_reader(),),
        experts=expert_rules.make_dense_first_reader(
            Routing(("n_routed_experts", "num_experts"), 64, None, _EXPERT_WIDTH_KEY, 1407), default_shared_count=2,
            default_dense_count=0,
        ),
    ),
    "deepseek_v3": Family(
        61, 7168, 128, 18432, 129280, keys=_NO_HEAD_KEYS,
        adjustments=(shape_adjustments.make_latent_attention_reader(), shape_adjustments.read_mtp_layers),
        experts=expert_rules.make_dense_first_reader(
            Routing(_ROUTED_EXPERT_KEYS, 256, 8, _EXPERT_WIDTH_KEY, 2048), default_shared_count=1,
            default_dense_count=3,
        ),
    ),
    "ernie4_5_moe": Family(
        28, 2560, 20, 12288, 103424, kv_heads=4, has_tied_embeddings=True,
        experts=expert_rules.read_ernie_experts,
        adjustments=(shape_adjustments.read_mtp_layers,),
    ),
    "exaone4": Family(
        32, 4096, 32, 16384, 102400, kv_heads=32, windows=make_periodic_rule(4, 4096, _WINDOW_PATTERN_KEY),
    ),
    "falcon": Family(
        32, 4544, 71, None, 65024, has_gated_mlp=False, has_tied_embeddings=True, keys=_FALCON_KEYS,
        adjustments=(shape_adjustments.read_falcon_kv_heads,),
    ),
    "gemma": Family(28, 3072, 16, 24576, 256000, kv_heads=16, head_dim=256, has_tied_embeddings=True),
    "gemma2": Family(
        26, 2304, 8, 9216, 256000, kv_heads=4, head_dim=256, has_tied_embeddings=True,
        windows=make_periodic_rule(2, 4096),
    ),
    "gemma3_text": Family(
        26, 2304, 8, 9216, 262208, kv_heads=4, head_dim=256, has_tied_embeddings=True,
        windows=make_periodic_rule(6, 4096, _WINDOW_PATTERN_KEY),
    ),
    "glm": Family(40, 4096, 32, 13696, 151552, kv_heads=2, head_dim=128),
    "glm4": Family(40, 4096, 32, 13696, 151552, kv_heads=2, head_dim=128),
    "glm4_moe": Family(
        46, 4096, 96, 10944, 151552, kv_heads=8,
        adjustments=(shape_adjustments.read_mtp_layers,),
        experts=expert_rules.make_dense_first_reader(
            Routing(_ROUTED_EXPERT_KEYS, 128, 8, _EXPERT_WIDTH_KEY, 1408), default_shared_count=1,
            default_dense_count=1,
        ),
    ),
    "gpt2": Family(
        12, 768, 12, None, 50257, has_gated_mlp=False, has_tied_embeddings=True, keys=_GPT2_KEYS,
        adjustments=(shape_adjustments.read_gpt2_positions,),
    ),
    "gpt_bigcode": Family(
        12, 768, 12, None, 50257, has_gated_mlp=False, has_tied_embeddings=True, keys=_GPT2_KEYS,
        adjustments=(shape_adjustments.read_gpt2_positions, shape_adjustments.read_bigcode_kv_heads),
    ),
    "gpt_neox": Family(44, 6144, 64, 24576, 50432, has_gated_mlp=False, keys=_NO_HEAD_KEYS),
    "gpt_oss": Family(
        36, 2880, 64, None, 201088, kv_heads=8, head_dim=64, windows=make_periodic_rule(2, 128),
        experts=expert_rules.make_uniform_reader(
            _LOCAL_EXPERT_KEYS, default_count=128, default_active_count=4, default_width=2880,
        ),
    ),
    "gptj": Family(28, 4096, 16, None, 50400, has_gated_mlp=False, keys=_GPT2_KEYS),
    "granite": Family(32, 4096, 32, 11008, 32000),
    "granitemoe": Family(
        32, 4096, 32, None, 32000,
        experts=expert_rules.make_uniform_reader(
            "num_local_experts", default_count=8, default_active_count=2, default_width=11008,
        ),
    ),
    "granitemoeshared": Family(
        32, 4096, 32, None, 32000,
        experts=expert_rules.make_uniform_reader(
            "num_local_experts", default_count=8, default_active_count=2, default_width=11008,
            shared_key="shared_intermediate_size",
        ),
    ),
    "hunyuan_v1_moe": Family(32, 4096, 32, None, 290943, experts=expert_rules.read_hunyuan_experts),
    "llama": Family(32, 4096, 32, 11008, 32000),
    "llama4_text": Family(
        48, 5120, 40, 16384, 202048, kv_heads=8, head_dim=128, keys=KeyNames(ffn_width="intermediate_size_mlp"),
        windows=window_rules.LLAMA4,
        experts=expert_rules.read_llama4_experts,
    ),
    "minimax_m2": Family(
        62, 3072, 48, None, 200064, kv_heads=8, head_dim=128,
        adjustments=(shape_adjustments.read_minimax_mtp_layers,),
        experts=expert_rules.make_uniform_reader(
            _LOCAL_EXPERT_KEYS, default_count=256, default_active_count=8, default_width=1536,
        ),
    ),
    "ministral": Family(
        32, 4096, 32, 14336, 32000, kv_heads=8, windows=window_rules.make_uniform_rule(4096, follows_layer_types=True),
    ),
    "ministral3": Family(34, 4096, 32, 14336, 131072, kv_heads=8, head_dim=128, windows=_OPTIONAL_WINDOW_RULE),
    "mistral": Family(32, 4096, 32, 14336, 32000, kv_heads=8, windows=window_rules.make_uniform_rule(4096)),
    "mistral4": Family(
        36, 4096, 32, 12288, 131072, keys=_NO_HEAD_KEYS,
        adjustments=(shape_adjustments.make_latent_attention_reader(1024, 256, 64),),
        experts=expert_rules.make_dense_first_reader(
            Routing(_ROUTED_EXPERT_KEYS, 128, 4, _EXPERT_WIDTH_KEY, 2048), 1, default_dense_count=0,
        ),
    ),
    "mixtral": Family(
        32, 4096, 32, None, 32000, kv_heads=8, windows=_OPTIONAL_WINDOW_RULE,
        experts=expert_rules.make_uniform_reader(
            _LOCAL_EXPERT_KEYS, default_count=8, default_active_count=2, default_width=14336,
        ),
    ),
    "mpt": Family(
        24, 2048, 16, None, 50368, has_gated_mlp=False, has_tied_embeddings=True, keys=_MPT_KEYS,
        adjustments=(shape_adjustments.validate_mpt_settings,),
    ),
    "nemotron": Family(32, 6144, 48, 24576, 256000, has_gated_mlp=False),
    "olmo": Family(32, 4096, 32, 11008, 50304),
    "olmo2": Family(32, 4096, 32, 11008, 50304),
    "olmo3": Family(32, 4096, 32, 11008, 50304, windows=make_periodic_rule(4, 4096)),
    "olmoe": Family(
        16, 2048, 16, None, 50304,
        experts=expert_rules.make_uniform_reader(
            _LOCAL_EXPERT_KEYS, default_count=64, default_active_count=8, default_width=2048,
        ),
    ),
    "opt": Family(
        12, 768, 12, 3072, 50272, has_gated_mlp=False, has_tied_embeddings=True,
        keys=_NO_HEAD_KEYS._replace(ffn_width="ffn_dim"),
        adjustments=(shape_adjustments.read_opt_embeddings,),
    ),
    "phi": Family(24, 2048, 32, 8192, 51200, has_gated_mlp=False),
    "phi3": Family(32, 3072, 32, 8192, 32064, windows=_OPTIONAL_WINDOW_RULE),
    "phimoe": Family(
        32, 4096, 32, None, 32064, kv_heads=8, windows=_OPTIONAL_WINDOW_RULE,
        experts=expert_rules.read_phimoe_experts,
    ),
    "qwen2": Family(32, 4096, 32, 22016, 151936, kv_heads=32, windows=window_rules.QWEN),
    "qwen2_moe": Family(
        24, 2048, 16, 5632, 151936, kv_heads=16, windows=window_rules.QWEN2_MOE,
        experts=expert_rules.make_qwen_reader(
            Routing("num_experts", 60, 4, _EXPERT_WIDTH_KEY, 1408), default_shared_width=5632,
        ),
    ),
    "qwen3": Family(32, 4096, 32, 22016, 151936, kv_heads=32, head_dim=128, windows=window_rules.QWEN),
    "qwen3_moe": Family(
        24, 2048, 32, 6144, 151936, kv_heads=4, windows=window_rules.QWEN3_MOE,
        experts=expert_rules.make_qwen_reader(Routing(_LOCAL_EXPERT_KEYS, 128, 8, _EXPERT_WIDTH_KEY, 768)),
    ),
    "qwen3_vl_moe_text": Family(
        24, 2048, 16, 5632, 151936, kv_heads=16, has_tied_embeddings=True,
        experts=expert_rules.make_qwen_reader(Routing(_LOCAL_EXPERT_KEYS, 60, 4, _EXPERT_WIDTH_KEY, 1408)),
    ),
    "qwen3_vl_text": Family(32, 4096, 32, 22016, 151936, kv_heads=32, head_dim=128),
    "seed_oss": Family(64, 4096, 80, 27648, 155136, kv_heads=8, head_dim=128),
    "smollm3": Family(36, 2048, 16, 11008, 128256, kv_heads=4, has_tied_embeddings=True, windows=window_rules.SMOLLM3),
    "stablelm": Family(32, 2560, 32, 6912, 50304, kv_heads=32, keys=KeyNames(head_dim=None)),
    "starcoder2": Family(
        30, 3072, 24, 12288, 49152, kv_heads=2, has_gated_mlp=False, has_tied_embeddings=True,
        windows=_OPTIONAL_WINDOW_RULE,
    ),
}

_SPARSE_ATTENTION_EXPERT_READER = expert_rules.make_dense_first_reader(
    Routing((*_ROUTED_EXPERT_KEYS, "num_experts"), 256, 8, _EXPERT_WIDTH_KEY, 2048), default_shared_count=1,
    default_dense_count=3, uses_layer_types=True,
)
_KIMI_ROUTING = Routing(
    _LOCAL_EXPERT_KEYS, 256, 8, _EXPERT_WIDTH_KEY, 1024, ("num_experts_per_tok", "num_experts_per_token"),
)
FAMILIES |= {
    "bamba": Family(32, 4096, 32, 14336, 128000, kv_heads=8, parts=recurrent_families.read_bamba_parts),
    "deepseek_v32": Family(
        61, 7168, 128, 18432, 129280, keys=_NO_HEAD_KEYS,
        experts=_SPARSE_ATTENTION_EXPERT_READER,
        adjustments=(shape_adjustments.make_latent_attention_reader(), shape_adjustments.read_mtp_layers),
        parts=attention_families.make_sparse_attention_reader(64, attention_families.count_all_layers),
    ),
    "falcon_h1": Family(32, 4096, 32, 14336, 128000, kv_heads=8, parts=recurrent_families.read_falcon_parts),
    "gemma4_text": Family(
        30, 2304, 8, 9216, 262144, kv_heads=4, head_dim=256, has_tied_embeddings=True,
        parts=attention_families.read_gemma_parts,
    ),
    "glm_moe_dsa": Family(
        78, 6144, 64, 12288, 154880, keys=_NO_HEAD_KEYS,
        experts=_SPARSE_ATTENTION_EXPERT_READER,
        adjustments=(
            shape_adjustments.make_latent_attention_reader(2048, 512, 192, 256), shape_adjustments.read_mtp_layers,
        ),
        parts=attention_families.make_sparse_attention_reader(32, attention_families.count_listed_indexer_layers),
    ),
    "granitemoehybrid": Family(
        32, 4096, 32, 11008, 32000,
        experts=expert_rules.read_granite_hybrid_experts,
        parts=recurrent_families.read_granite_parts,
    ),
    "jamba": Family(
        32, 4096, 32, 14336, 65536, kv_heads=8,
        experts=expert_rules.read_jamba_experts,
        parts=recurrent_families.read_jamba_parts,
    ),
    "kimi_linear": Family(
        27, 2304, 32, 9216, 163840, keys=_NO_HEAD_KEYS,
        parts=recurrent_families.read_kimi_parts,
        adjustments=(shape_adjustments.make_latent_attention_reader(None), shape_adjustments.read_mtp_layers),
        experts=expert_rules.make_dense_first_reader(
            _KIMI_ROUTING, default_shared_count=1, default_dense_count=1, uses_layer_types=True,
        ),
    ),
    "lfm2": Family(
        32, 2560, 32, 12288, 65536, kv_heads=8, has_tied_embeddings=True,
        parts=recurrent_families.make_lfm_reader(False),
    ),
    "lfm2_moe": Family(
        32, 2048, 32, 7168, 65536, kv_heads=8, has_tied_embeddings=True,
        experts=expert_rules.read_lfm_experts,
        parts=recurrent_families.make_lfm_reader(True),
    ),
    "mamba2": Family(
        64, 4096, 128, None, 32768, head_dim=64, keys=KeyNames(heads="num_heads", ffn_width=None, kv_heads=None),
        parts=recurrent_families.read_mamba_2_parts,
    ),
    "minimax": Family(
        32, 4096, 32, None, 32000, kv_heads=8,
        parts=recurrent_families.read_minimax_parts,
        experts=expert_rules.make_uniform_reader(
            _LOCAL_EXPERT_KEYS, default_count=8, default_active_count=2, default_width=14336,
        ),
    ),
    "nemotron_h": Family(
        4, 4096, 32, 21504, 131072, kv_heads=8, head_dim=128, has_gated_mlp=False,
        parts=recurrent_families.read_nemotron_parts,
    ),
    "olmo_hybrid": Family(32, 3840, 30, 11008, 100352, parts=recurrent_families.read_olmo_parts),
    "qwen3_5_moe_text": Family(
        40, 2048, 16, None, 248320, kv_heads=2, head_dim=256,
        experts=expert_rules.read_qwen_3_5_experts,
        parts=recurrent_families.read_qwen_parts,
    ),
    "qwen3_5_text": Family(
        32, 4096, 16, 12288, 248320, kv_heads=4, head_dim=256,
        parts=recurrent_families.read_qwen_parts,
    ),
    "qwen3_next": Family(
        48, 2048, 16, 5632, 151936, kv_heads=2, head_dim=256,
        parts=recurrent_families.read_qwen_parts,
        experts=expert_rules.make_qwen_reader(
            Routing("num_experts", 512, 10, _EXPERT_WIDTH_KEY, 512), default_shared_width=512,
        ),
    ),
}
# fmt: on
FAMILIES["kimi_k2"] = FAMILIES["deepseek_v3"]  # its configs name DeepSeek-V3's model class

WRAPPERS = {
    "gemma3": MultimodalWrapper("gemma3_text", has_tied_embeddings=True),
    "gemma4": MultimodalWrapper("gemma4_text", has_tied_embeddings=True),
    "kimi_k25": MultimodalWrapper("deepseek_v3", allows_any_text_type=True, has_tied_embeddings=True),
    "llama4": MultimodalWrapper("llama4_text"),
    "mistral3": MultimodalWrapper("mistral", allows_any_text_type=True, has_tied_embeddings=True),
    **{
        name: MultimodalWrapper(f"{name}_text", has_tied_embeddings=False)
        for name in ("qwen3_5", "qwen3_5_moe", "qwen3_vl", "qwen3_vl_moe")
    },
}
