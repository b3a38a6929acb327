"""Per-layer formulas for weight counts and FLOPs per key, shared by the simple shape and by parts."""


def build_query_weights(width: str, head_count: str, key_size: str, rank: str) -> str:
    """Return the formula for the query projection's weight count. The projection is low-rank if `rank` is positive."""
    return f"IF({rank}>0,{rank}*({width}+{head_count}*{key_size}),{width}*{head_count}*{key_size})"


def build_latent_kv_weights(
    width: str, head_count: str, key_size: str, value_size: str, rank: str, rope_size: str
) -> str:
    """Return the formula for the key and value weight count of latent attention, compressed to `rank`.

    `key_size` includes the rotary dimensions, `rope_size`.
    """
    return f"{width}*({rank}+{rope_size})+{rank}*{head_count}*({key_size}-{rope_size}+{value_size})"


def build_kv_weights(width: str, kv_head_count: str, projected_size: str) -> str:
    """Return the formula for the key and value weight count. `projected_size` is one head's key, value or both."""
    return f"{width}*{kv_head_count}*{projected_size}"


def build_output_weights(width: str, head_count: str, value_size: str) -> str:
    """Return the formula for the weight count of the attention output projection."""
    return f"{head_count}*{value_size}*{width}"


def build_mlp_weights(matrix_count: str, width: str, inner_width: str) -> str:
    """Return the formula for the weight count of `matrix_count` matrices of `width` by `inner_width`."""
    return f"{matrix_count}*{width}*{inner_width}"


def build_flops_per_key(head_count: str, key_size: str, value_size: str) -> str:
    """Return the formula for the training FLOPs of one query-key pair in one layer, over `head_count` heads."""
    return f"6*{head_count}*({key_size}+{value_size})"
