"""An invalid or unsupported config.json is rejected, with the location and the reason."""

import json

import pytest

from ledger.catalog.huggingface import read_model_shape
from ledger.errors import InputError

FULL_ATTENTION, SLIDING_ATTENTION = "full_attention", "sliding_attention"


@pytest.fixture
def config_path(tmp_path):
    return tmp_path / "config.json"


def collect_problems(config_path, content=None):
    """Write any `content` (bytes, or a value as JSON) to `config_path`, and return the problems that reading raises."""
    if content is not None:
        config_path.write_bytes(content if isinstance(content, bytes) else json.dumps(content, indent=1).encode())
    with pytest.raises(InputError) as error:
        read_model_shape(config_path)
    return error.value.problems


@pytest.mark.parametrize(
    ("model_type", "keys", "code", "expected_fragments"),
    [
        ("t5", {}, "unsupported_model_type", ['"t5"']),
        ("kimi_k3", {}, "unsupported_model_type", ['"kimi_k3"', "`parts`"]),
        ("deepseek_v4", {"num_hidden_layers": 4}, "unsupported_model_type", ['"deepseek_v4"']),
        ("llama", {}, "missing_model_size", ["llama"]),
        ("mamba2", {"tie_word_embeddings": True}, "missing_model_size", ["mamba2"]),
        ("kimi_k2", {"text_config": {"num_hidden_layers": 4}}, "unsupported_architecture", ["text_config"]),
        (
            "kimi_linear",
            {"num_hidden_layers": 4, "attn_res_block_size": 12},
            "unsupported_architecture",
            ["attn_res_block_size"],
        ),
        (
            "kimi_linear",
            {"num_hidden_layers": 4, "routed_expert_hidden_size": 512},
            "unsupported_architecture",
            ["routed_expert_hidden_size"],
        ),
        ("deepseek_v3", {"index_topk": 2048}, "unsupported_architecture", ["index_topk", "sparse attention"]),
        (
            "qwen3_moe",
            {"full_attention_interval": 4},
            "unsupported_architecture",
            ["full_attention_interval", "recurrent"],
        ),
        (
            "qwen3_next",
            {"num_hidden_layers": 2, "layer_types": [FULL_ATTENTION, SLIDING_ATTENTION]},
            "unsupported_layer_type",
            ["sliding_attention"],
        ),
        ("qwen3_next", {"linear_num_key_heads": "16"}, "invalid_value", ["linear_num_key_heads", '"16"']),
        ("nemotron_h", {"hybrid_override_pattern": "M*X"}, "invalid_value", ["hybrid_override_pattern"]),
        (["llama"], {}, "missing_model_type", ["model_type", "list"]),
        ("mistral3", {"text_config": {"model_type": "t5"}}, "unsupported_model_type", ['"t5"']),
        ("gemma3", {}, "missing_value", ["text_config"]),
        (
            "gemma3",
            {"text_config": {"tie_word_embeddings": False, "vocab_size": 9}},
            "misplaced_config_key",
            ["tie_word_embeddings", "text_config"],
        ),
        ("llama", {"hidden_size": "4096"}, "invalid_value", ["hidden_size", '"4096"']),
        ("llama", {"hidden_size": None}, "invalid_value", ["hidden_size", "null"]),
        ("llama", {"hidden_size": 4096.5}, "invalid_value", ["hidden_size", "4096.5"]),
        ("llama", {"hidden_size": float("nan")}, "invalid_value", ["hidden_size", "NaN"]),
        ("llama", {"num_hidden_layers": True}, "invalid_value", ["num_hidden_layers", "true"]),
        ("qwen3_moe", {"num_hidden_layers": 10**8}, "invalid_value", ["num_hidden_layers", "10,000"]),
        ("llama", {"num_attention_heads": 0}, "invalid_value", ["num_attention_heads", " 0"]),
        ("llama", {"tie_word_embeddings": "false"}, "invalid_value", ["tie_word_embeddings", '"false"']),
        ("llama", {"num_key_value_heads": 5}, "indivisible_head_count", ["num_key_value_heads", "5", "32"]),
        ("qwen2", {"num_attention_heads": 16}, "indivisible_head_count", ["num_key_value_heads", "32", "16"]),
        ("gpt2", {"n_head": 7}, "indivisible_head_count", ["n_head", "7", "768"]),
        ("gpt2", {"n_embd": 768, "hidden_size": 1536}, "conflicting_values", ["n_embd", "hidden_size"]),
        ("llama", {"hiden_size": 2048}, "unknown_key", ["hiden_size", "hidden_size"]),
        ("falcon", {"n_layer": 60}, "unknown_key", ["n_layer", "num_hidden_layers"]),
        ("mixtral", {"n_routed_experts": 16}, "unknown_key", ["n_routed_experts"]),
        ("llama", {"num_local_experts": 8}, "unsupported_architecture", ["num_local_experts"]),
        ("llama", {"kv_lora_rank": 512}, "unsupported_architecture", ["kv_lora_rank", "latent attention"]),
        (
            "llama",
            {"per_layer_config": {"0": {"intermediate_size": 64}}},
            "unsupported_architecture",
            ["per_layer_config"],
        ),
        ("llama", {"is_causal": False}, "unsupported_architecture", ["is_causal", "bidirectional"]),
        (
            "gemma3_text",
            {"use_bidirectional_attention": True},
            "unsupported_architecture",
            ["use_bidirectional_attention"],
        ),
        ("gpt2", {"add_cross_attention": True}, "unsupported_architecture", ["add_cross_attention", "cross-attention"]),
        ("gpt_neox", {"num_key_value_heads": 8}, "ignored_config_key", ["num_key_value_heads", "64"]),
        ("gpt_neox", {"head_dim": 128}, "ignored_config_key", ["head_dim", "96"]),
        (
            "falcon",
            {"multi_query": False, "num_kv_heads": 1},
            "conflicting_values",
            ["num_kv_heads", "new_decoder_architecture"],
        ),
        (
            "opt",
            {"hidden_size": 1536, "word_embed_proj_dim": 512},
            "unsupported_architecture",
            ["word_embed_proj_dim", "512"],
        ),
        ("mpt", {"expansion_ratio": 3}, "ignored_config_key", ["expansion_ratio", "3"]),
        ("mpt", {"attn_config": {"attn_type": "grouped_query_attention"}}, "ignored_config_key", ["attn_type"]),
        ("mpt", {"attn_config": 3}, "invalid_value", ["attn_config"]),
        ("mixtral", {"num_experts_per_tok": 9}, "conflicting_values", ["num_experts_per_tok", "9", "8"]),
        ("phimoe", {"num_experts_per_tok": 4}, "ignored_config_key", ["num_experts_per_tok", "2"]),
        ("deepseek_v2", {"vocab_size": 1000}, "missing_value", ["num_experts_per_tok"]),
        ("deepseek_v3", {"moe_layer_freq": 2}, "ignored_config_key", ["moe_layer_freq", "2"]),
        (
            "deepseek_v3",
            {"num_hidden_layers": 3, "num_nextn_predict_layers": 1},
            "unsupported_architecture",
            ["num_nextn_predict_layers"],
        ),
        (
            "glm4_moe",
            {"num_hidden_layers": 2, "mlp_layer_types": ["sparse", "sparse"]},
            "ignored_config_key",
            ["mlp_layer_types", "2", "1"],
        ),
        ("qwen3_moe", {"mlp_only_layers": ["0"]}, "invalid_value", ["mlp_only_layers"]),
        ("qwen3_moe", {"decoder_sparse_step": 0}, "invalid_value", ["decoder_sparse_step", " 0"]),
        ("llama4_text", {"no_rope_layers": [1, 0]}, "layer_count_mismatch", ["no_rope_layers", "48"]),
        (
            "qwen3",
            {"num_hidden_layers": 2, "layer_types": [FULL_ATTENTION, "linear_attention"]},
            "unsupported_layer_type",
            ['"linear_attention"'],
        ),
        ("qwen3", {"layer_types": [FULL_ATTENTION]}, "layer_count_mismatch", ["layer_types", "1", "32"]),
        ("qwen3", {"layer_types": FULL_ATTENTION}, "invalid_value", ["layer_types"]),
        (
            "qwen3",
            {"num_hidden_layers": 2, "layer_types": [FULL_ATTENTION, SLIDING_ATTENTION]},
            "missing_attention_window",
            ["sliding_window"],
        ),
        (
            "llama",
            {"num_hidden_layers": 2, "layer_types": [FULL_ATTENTION, SLIDING_ATTENTION]},
            "ignored_config_key",
            ["layer_types"],
        ),
        ("gemma2", {"sliding_window": None}, "missing_attention_window", ["sliding_window"]),
    ],
)
def test_invalid_config_reports_exactly_one_problem(config_path, model_type, keys, code, expected_fragments):
    (problem,) = collect_problems(config_path, {"model_type": model_type, **keys})
    assert problem.code == code
    for fragment in expected_fragments:
        assert fragment in problem.message


def test_each_problem_has_its_line_number(config_path):
    problems = collect_problems(
        config_path,
        b"""{"model_type": "gemma3", "note": "a { and a \\" in text",
        "vision_config": {"hidden_size": 1152},
        "text_config": {
            "hidden_size": -1,
            "rope": {"vocab_size": [1, {"head_dim": 2}]},
            "vocab_size": "big",
            "num_key_value_heads": 4,
            "num_key_value_heads": 2
        },
        "hidden_size": 8}""",
    )
    expected = [
        (4, "invalid_value", "hidden_size"),
        (6, "invalid_value", "vocab_size"),
        (8, "duplicate_key", "num_key_value_heads"),
    ]
    for problem, (line, code, key) in zip(sorted(problems), expected, strict=True):
        assert (problem.place, problem.code) == (f"{config_path}:{line}", code) and key in problem.message


@pytest.mark.parametrize(
    ("content", "line_suffix", "code"),
    [
        pytest.param(b"", ":1", "invalid_syntax", id="empty"),
        pytest.param(b'{\n"model_type": "llama"\n"vocab_size": 5}', ":3", "invalid_syntax", id="no comma"),
        pytest.param(b"[1]", "", "unsupported_file", id="list"),
        pytest.param(b"{}", "", "missing_model_type", id="no keys"),
        pytest.param(b'{"name": "caf\xe9"}', "", "invalid_encoding", id="Latin-1"),
        pytest.param(b"[" * 400_000 + b"]" * 400_000, "", "parser_limit_exceeded", id="deep"),
        pytest.param(b'{"vocab_size": ' + b"9" * 5000 + b"}", "", "parser_limit_exceeded", id="long number"),
        pytest.param(b'{"model_type": "llama"}' + b" " * 1_000_000, "", "limit_exceeded", id="large"),
    ],
)
def test_malformed_file_is_rejected(config_path, content, line_suffix, code):
    (problem,) = collect_problems(config_path, content)
    assert problem.place == f"{config_path}{line_suffix}"
    assert problem.code == code


def test_missing_file_or_directory_is_unreadable(config_path):
    for unreadable_path in (config_path, config_path.parent):
        (problem,) = collect_problems(unreadable_path)
        assert problem.place == str(unreadable_path)
        assert problem.code == "file_unreadable"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_encodings_and_line_endings_are_accepted(config_path, encoding):
    config_path.write_bytes('{\r\n"model_type": "llama",\r\n"num_hidden_layers": 5\r\n}\r\n'.encode(encoding))
    assert read_model_shape(config_path)["layers"] == 5
