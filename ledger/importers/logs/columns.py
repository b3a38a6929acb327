"""Infer the role and unit of a table's columns from their names."""

import re
from functools import lru_cache
from typing import NamedTuple

from ledger.errors import InputError, Problem, format_option_name, format_suggestion
from ledger.importers.logs.records import LogOptions

# Normalized column names (see `normalize_column_name`), highest priority first.
NAMES_BY_ROLE = {
    "time": "timestamp time_stamp wall_time walltime line_timestamp line_timestamp_without_a_year datetime date_time "
    "unix_time time_utc timestamp_utc time date ts runtime train_runtime relative_time_wall relative_time_process "
    "relative_time elapsed elapsed_time time_elapsed wall_clock wall_clock_time wallclock wall total_time train_time "
    "training_time time_total seconds minutes hours",
    "step": "global_step optimizer_step train_step completed_step iteration iter iter_num time_batch step steps",
    "tokens": "tokens_seen num_input_tokens_seen total_tokens consumed_tokens consumed_train_tokens tokens_consumed "
    "n_tokens_seen ntokens_seen num_tokens_seen seen_tokens cumulative_tokens tokens_total tokens_processed "
    "tokens_trained trained_tokens train_tokens tokens_done token_count num_tokens n_tokens tokens token",
    "samples": "consumed_samples consumed_train_samples samples_seen samples_vs_steps",
    "step_seconds": "step_time train_step_timing train_step_time iteration_time iter_time time_per_step "
    "time_per_iteration elapsed_time_per_iteration step_duration seconds_per_step sec_per_step step_seconds "
    "end_to_end dt ms",
    "speed": "tokens_per_second_per_gpu tokens_per_gpu_second tokens_per_gpu_per_second tokens_per_second_per_device "
    "device_tokens_per_second device_tps tps_per_gpu throughput_tps tokens_per_second tps",
    "sequence_length": "sequence_length seq_length seq_len seqlen context_length maximum_context_length "
    "max_target_length",
    "tokens_per_step": "tokens_per_step batch_size_in_tokens tokens_per_batch batch_tokens tokens_per_train_step "
    "tokens_per_iteration_will_be total_weights num_label_tokens",
    "batch": "global_batch_size",
    "gpus": "world_size",
}
RANKS_BY_ROLE = {role: {name: rank for rank, name in enumerate(names.split())} for role, names in NAMES_BY_ROLE.items()}
OPTION_BY_ROLE = {
    "time": "time_column",
    "step": "step_column",
    "tokens": "tokens_column",
    "step_seconds": "step_time_column",
    "speed": "speed_column",
    "sequence_length": "sequence_length_column",
}
SECONDS_PER_UNIT = {
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **dict.fromkeys(("min", "mins", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hours"), 3600.0),
    "days": 86400.0,
}
UNIT_MULTIPLIERS = {"k": 1e3, "m": 1e6, "millions": 1e6, "b": 1e9, "billions": 1e9, "t": 1e12, "trillions": 1e12}
UNITS_BY_ROLE = {"time": SECONDS_PER_UNIT, "step_seconds": SECONDS_PER_UNIT, "tokens": UNIT_MULTIPLIERS}
IMPLIED_SCALES = {"time/total": SECONDS_PER_UNIT["hours"]}  # Composer's
NON_TRAINING_WORDS = {"eval", "val", "valid", "validation", "test", "system"}


class Column(NamedTuple):
    """A column of a table's header."""

    position: int  # 0-based index in the header
    name: str
    scale: float  # the factor that converts values to seconds or tokens

    @property
    def is_elapsed(self) -> bool:
        """Whether the name denotes elapsed time instead of a timestamp."""
        return bool(re.search("elapsed|runtime|relative|duration|total|train", normalize_column_name(self.name)))

    @property
    def is_per_gpu(self) -> bool:
        # torchtitan's throughput_tps is per GPU.
        return bool(re.search("gpu|device|throughput_tps", normalize_column_name(self.name)))


def normalize_column_name(name: str) -> str:
    """Return `name` in snake case, without W&B's run prefix: `run 7 - Perf/tokensPerSec` is perf_tokens_per_second."""
    metric = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.rpartition(" - ")[2]).lower()
    metric = re.sub(r"tok(?:en)?s?(?:/|[ _-]per[ _-]|_)s(?:ec|econd)?(?![a-z])", "tokens_per_second", metric)
    return "_".join(re.findall(r"[a-z0-9]+", re.sub(r"/(?=(?:gpu|device)$)", "_per_", metric)))


def get_name_rank(name: str, role: str) -> int | None:
    """Return the 0-based priority of the column `name` for `role`, where 0 is best, or None if it does not match."""
    if name.endswith(("__MIN", "__MAX")) or NON_TRAINING_WORDS & set(normalize_column_name(name).split("_")):
        return None
    for spelling in (
        normalize_column_name(name),
        *(normalize_column_name("/".join(name.split("/")[-segment_count:])) for segment_count in (2, 1)),
    ):
        stem, _, unit = spelling.rpartition("_")
        if spelling in RANKS_BY_ROLE[role]:
            return RANKS_BY_ROLE[role][spelling]
        if role == "time" and stem in ("step", "iter"):
            return None
        if unit in UNITS_BY_ROLE.get(role, ()) and stem.removesuffix("_in") in RANKS_BY_ROLE[role]:
            return RANKS_BY_ROLE[role][stem.removesuffix("_in")]
    return None


def get_unit_scale(name: str, role: str) -> float:
    """Return the factor that converts values of the column `name`, in `role`, to seconds or tokens."""
    scale = UNITS_BY_ROLE.get(role, {}).get(normalize_column_name(name).rpartition("_")[2], 1.0)
    return IMPLIED_SCALES.get(name.rpartition(" - ")[2].lower(), scale)


@lru_cache(10_000)
def infer_column_roles(name: str, options: LogOptions) -> dict[str, float]:
    """Return the unit scale of the column `name` for each role that it may have. `options` override inference."""
    explicit_roles = [
        role
        for role, option in OPTION_BY_ROLE.items()
        if normalize_column_name(getattr(options, option) or "") == normalize_column_name(name) != ""
    ]
    return {
        role: get_unit_scale(name, role)
        for role in explicit_roles or NAMES_BY_ROLE
        if explicit_roles or get_name_rank(name, role) is not None
    }


def choose_columns(header: list[str], options: LogOptions, location: str) -> dict[str, Column]:
    """Return the column of `header` for each role that has one. Columns named in `options` take precedence.

    Raise InputError for an unknown or ambiguous column in the file `location`.
    """
    columns, problems = {}, []
    explicit_names = {role: name for role, option in OPTION_BY_ROLE.items() if (name := getattr(options, option))}
    # Naming one run's column of a chart export selects that run.
    run_names = {name.rpartition(" - ")[0] for name in explicit_names.values()} - {""}
    candidate_names = [name for name in header if name not in explicit_names.values()]
    candidate_names = [
        name for name in candidate_names if not run_names or name.rpartition(" - ")[0] in {"", *run_names}
    ]
    for role in NAMES_BY_ROLE:
        option = format_option_name(OPTION_BY_ROLE.get(role, "tokens_column"))
        if role in explicit_names:
            names = [name for name in header if name == explicit_names[role]]
            names = names or [
                name for name in header if normalize_column_name(name) == normalize_column_name(explicit_names[role])
            ]
            if not names:
                suggestion = (
                    format_suggestion(explicit_names[role], header)
                    or f" Its columns are {format_column_names(header)}."
                )
                problems.append(
                    Problem(
                        option, f"{location} has no column {explicit_names[role]!r}.{suggestion}", code="unknown_column"
                    )
                )
        else:
            ranks = [(rank, name) for name in candidate_names if (rank := get_name_rank(name, role)) is not None]
            names = [name for rank, name in ranks if rank == min(ranks)[0]]
            if role == "step" and len(names) > 1:  # prefer the job's counter to W&B's
                names = [name for name in names if not name.endswith("_step")] or names
        if len(names) > 1 and (role in explicit_names or role in ("time", "step", "tokens", "samples")):
            problems.append(
                Problem(
                    location,
                    f"has multiple columns for {role}: {format_column_names(names)}. Name one with {option}.",
                    code="ambiguous_column",
                )
            )
        elif len(names) == 1:
            columns[role] = Column(header.index(names[0]), names[0], get_unit_scale(names[0], role))
    if problems:
        raise InputError(*problems)
    return columns


def format_column_names(names: list[str]) -> str:
    """Return up to 12 of `names`, quoted for a message, without W&B's __MIN and __MAX columns."""
    names = [name for name in names if not name.endswith(("__MIN", "__MAX"))]
    return ", ".join(repr(name[:60]) for name in names[:12]) + (" and more" if len(names) > 12 else "")
