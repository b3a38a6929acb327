"""A plain-Python reference for the counting formulas, used only to compare shapes with PyTorch's counts."""


def count_weights_and_flops(shape, sequence_length):
    """Return the matrix weights of `shape`, and its FLOPs per training token at `sequence_length`.

    Attention is counted without a causal mask, and multi-token prediction is excluded.
    """
    layer_count, width, head_count, vocab = shape["layers"], shape["width"], shape["heads"], shape["vocab"]
    experts, latent = shape.get("experts", {}), shape.get("latent_attention", {})
    local = shape.get("local_attention", {"layers": 0, "window": 0})
    key_dim = shape.get("head_dim", width / head_count)
    value_dim = latent.get("value_dim", key_dim)
    mlp_matrix_count = 3 if shape["gated_mlp"] else 2

    query_weights = (
        latent["q_rank"] * (width + head_count * key_dim) if "q_rank" in latent else width * head_count * key_dim
    )
    if latent:
        rank, rope_dim = latent["kv_rank"], latent["rope_dim"]
        kv_weights = width * (rank + rope_dim) + rank * head_count * (key_dim - rope_dim + value_dim)
    else:
        kv_weights = width * shape.get("kv_heads", head_count) * (key_dim + value_dim)

    def count_layer_weights(experts_key):
        dense_layer_count = layer_count - experts.get("layers", 0)
        weights = layer_count * (query_weights + kv_weights + head_count * value_dim * width)
        if dense_layer_count:
            weights += dense_layer_count * mlp_matrix_count * width * shape["ffn_width"]
        if experts:
            expert_width = experts[experts_key] * experts["width"] + experts.get("shared_width", 0)
            weights += experts["layers"] * (mlp_matrix_count * width * expert_width + width * experts["count"])
        return weights

    embedding_rows = (2 - shape["tied_embeddings"]) * vocab + shape.get("learned_positions", 0)
    key_count = (layer_count - local["layers"]) * sequence_length + local["layers"] * min(
        local["window"], sequence_length
    )
    return count_layer_weights("count") + embedding_rows * width, 6 * (
        count_layer_weights("active") + vocab * width
    ) + 6 * head_count * (key_dim + value_dim) * key_count
