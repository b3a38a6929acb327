"""Builds each config of counted_parts.json with transformers, and writes its counts back into that file.

Run it where torch and transformers are installed.
"""

import copy
import json
import sys
from pathlib import Path

import torch
import transformers
from transformers import AutoConfig, AutoModel

COUNTS_PATH = Path(__file__).with_name("counted_parts.json")
SEQUENCE_LENGTH = 48
# Training FLOPs per element of a recurrent state, by the family's rule. These are conventions, not counts.
SCAN_FLOPS = {"minimax": 12, "qwen3": 24, "olmo": 24, "kimi": 24}


def build_model(config_values):
    """Return the language model of `config_values` without its output head, and whether that head is tied."""
    config_values = copy.deepcopy(config_values)
    config = AutoConfig.for_model(config_values.pop("model_type"), **config_values)
    text_config = config.get_text_config()
    text_config.pad_token_id = None
    model = AutoModel.from_config(text_config, attn_implementation="eager", experts_implementation="eager")
    return model.eval(), getattr(config, "tie_word_embeddings", False)


def count_weights(model, is_tied):
    """Return the number of matrix weights in `model`, and the number that one token is multiplied by."""
    head_weights = model.get_input_embeddings().weight.numel()
    matrix_weights, active_weights = head_weights * (not is_tied), head_weights
    config = model.config
    for module_name, module in model.named_modules():
        for name, tensor in module.named_parameters(recurse=False):
            if tensor.ndim < 2 or name == "A_log" or "bias" in name:
                continue
            matrix_weights += tensor.numel()
            if module_name.endswith(".experts"):
                active_expert_count = getattr(config, "top_k_experts", None) or config.num_experts_per_tok
                active_weights += tensor[0].numel() * (
                    active_expert_count[0] if isinstance(active_expert_count, list) else active_expert_count
                )
            elif not isinstance(module, torch.nn.Embedding):
                active_weights += tensor.numel()
    return {"matrix_weights": matrix_weights, "active_weights": active_weights}


def count_state_elements(cache):
    """Return the number of elements in the recurrent states of `cache`."""
    states = [*getattr(cache, "linear_cache", [])]
    for layer in getattr(cache, "layers", []):
        layer_states = getattr(layer, "recurrent_states", None)
        states += layer_states.values() if isinstance(layer_states, dict) else [layer_states]
    return sum(state.numel() for state in states if torch.is_tensor(state))


def count_mixing_flops(model):
    """Return the attention, scan and indexer FLOPs per token of `model`.

    One forward pass gives the keys that each attention map reads, and the recurrent states in the cache.
    """
    modeling_module, counts = sys.modules[type(model).__module__], {"attention_flops": 0}
    original_forward = getattr(modeling_module, "eager_attention_forward", None)

    def count_attention_flops(module, query, key, value, *args, **kwargs):
        output, scores = original_forward(module, query, key, value, *args, **kwargs)
        key_counts = (scores[0, 0] > 0).sum(-1)
        score_count = int(key_counts.sum()) - int(key_counts.max()) / 2  # the mask's diagonal counts as half
        counts["attention_flops"] += (
            6 * query.shape[1] * (query.shape[-1] + value.shape[-1]) * score_count / SEQUENCE_LENGTH
        )
        return output, scores

    modeling_module.eager_attention_forward = count_attention_flops
    with torch.no_grad():
        output = model(torch.randint(model.config.vocab_size, (1, SEQUENCE_LENGTH)), use_cache=True)
    modeling_module.eager_attention_forward = original_forward
    flops_per_element = next(
        (flops for family, flops in SCAN_FLOPS.items() if model.config.model_type.startswith(family)), 21
    )
    indexers = [module for module in model.modules() if type(module).__name__.endswith("Indexer")]
    return counts | {
        "scan_flops": flops_per_element
        * count_state_elements(output.get("past_key_values") or output.get("cache_params")),
        "indexer_flops": sum(
            6 * indexer.n_heads * (indexer.head_dim + 1) * SEQUENCE_LENGTH / 2 for indexer in indexers
        ),
    }


def compute_case_counts(config_values, is_small):
    """Return the counts for `config_values`. Unless `is_small`, count only weights, on the meta device."""
    if is_small:
        torch.manual_seed(0)
        model, is_tied = build_model(config_values)
        return {"config": config_values} | count_weights(model, is_tied) | count_mixing_flops(model)
    with torch.device("meta"):
        return {"config": config_values} | count_weights(*build_model(config_values))


if __name__ == "__main__":
    stored_counts = json.loads(COUNTS_PATH.read_text())
    metadata = {"torch": torch.__version__, "transformers": transformers.__version__, "length": SEQUENCE_LENGTH}
    blocks = [f'"about": {json.dumps(metadata)}']
    for block in ("cases", "defaults"):
        cases = {
            name: compute_case_counts(case["config"], block == "cases") for name, case in stored_counts[block].items()
        }
        lines = ",\n".join(f"  {json.dumps(name)}: {json.dumps(case)}" for name, case in cases.items())
        blocks.append(f'"{block}": {{\n{lines}\n}}')
    COUNTS_PATH.write_text("{" + ",\n".join(blocks) + "}\n")
