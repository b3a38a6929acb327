"""The `init`, `list` and `schema` commands, which output the bundled examples, catalogs and schema."""

from pathlib import Path

import click

from ledger.cli import options
from ledger.cli.terminal import print_json, print_line, print_table
from ledger.errors import InputError, Problem, format_suggestion
from ledger.files import get_resource_directory, write_files_atomically
from ledger.text import normalize_name
lazy from ledger.api.outputs import check_output_paths
lazy from ledger.catalog.accelerators import find_accelerator, load_accelerators
lazy from ledger.catalog.presets import load_presets
lazy from ledger.catalog.speeds import SPEED_KIND_LABELS, load_published_speeds
lazy from ledger.model import MODEL
lazy from ledger.scenario.json_schema import build_json_schema


def _load_examples() -> dict[str, str]:
    """Return the text of each bundled scenario, by file stem."""
    return {
        file.stem: file.read_text(encoding="utf-8")
        for file in sorted(get_resource_directory("scenarios").glob("*.yaml"))
    }


@click.command()
@click.argument("file", type=options.PATH, default="plan.yaml")
@click.option("--example", default="starter", metavar="NAME", help="Start from this one of `list examples`.")
@options.force
def init(file: Path, example: str, force: bool) -> None:
    """Write a commented scenario that builds as it stands; by default to plan.yaml."""
    examples, name = _load_examples(), example.strip().lower().removesuffix(".yaml")
    if name not in examples:
        advice = format_suggestion(name, examples) or f" The examples are {', '.join(examples)}."
        raise InputError(Problem("--example", f"there is no example {example!r}.{advice}", code="unknown_name"))
    check_output_paths([], force, file)
    write_files_atomically({file: examples[name].encode()})
    print_line(f"Wrote {file}. Edit it, then run: flops-ledger build {file}")


def _print_accelerators() -> None:
    numeric_fields = ("bf16", "fp16", "fp8", "fp4", "tf32", "memory_gb", "gpus_per_node")
    rows = [
        [
            device.id,
            device.name,
            *(f"{value:,g}" if (value := getattr(device, key)) else "" for key in numeric_fields),
            device.unit,
        ]
        for device in load_accelerators()
    ]
    print_table(["Id", "Name", *numeric_fields[:5], "GB", "Node", "Unit"], rows, left_aligned_columns=(0, 1, 9))
    print_line("Dense peaks in TFLOP/s. Each workbook's Reference sheet gives the sources.")


def _print_models() -> None:
    features = (
        "parts",
        "experts",
        "latent_attention",
        "local_attention",
        "mtp_layers",
        "tied_embeddings",
        "learned_positions",
    )
    rows = [
        [
            name,
            *(f"{shape[key]:,}" for key in ("layers", "width", "vocab")),
            ", ".join(feature.replace("_", " ") for feature in features if shape.get(feature)),
        ]
        for name, shape in load_presets().items()
    ]
    print_table(["Preset", "Layers", "Width", "Vocabulary", "Features"], rows, left_aligned_columns=(0, 4))


def _print_examples() -> None:
    rows = [[name, text.partition("\n")[0].lstrip("# ")] for name, text in _load_examples().items()]
    print_table(["Example", "What it shows"], rows, left_aligned_columns=(0, 1))


def _print_speeds(accelerator: str | None, model: str | None) -> None:
    """Print the published speeds, filtered to `accelerator` and to model names that contain `model`, where set."""
    try:
        device_id = find_accelerator(accelerator).id if accelerator else None
    except ValueError as error:
        raise InputError(Problem("--accelerator", str(error), code="unknown_name")) from None
    model_speeds = [
        speed for speed in load_published_speeds() if normalize_name(model or "") in normalize_name(speed.model)
    ]
    if not model_speeds:
        advice = format_suggestion(str(model), {speed.model for speed in load_published_speeds()})
        raise InputError(
            Problem("--model", f"no published speed is for a model called {model!r}.{advice}", code="unknown_name")
        )
    rows = [
        [
            *(speed.model, speed.run.accelerator, speed.run.precision),
            *(f"{value:,.0f}" if value else "" for value in (speed.run.gpus, speed.run.sequence_length)),
            *(f"{speed.tokens_per_gpu_second:,.0f}", f"{speed.mfu:.1%}", SPEED_KIND_LABELS[speed.kind]),
            speed.source + " (second hand)" * speed.second_hand + " (from its total hours)" * speed.from_hours,
        ]
        for speed in model_speeds
        if device_id in (None, speed.run.accelerator)
    ]
    if not rows:
        available_accelerators = ", ".join(sorted({speed.run.accelerator for speed in model_speeds}))
        print_line(f"No published speed is for that. Some are on {available_accelerators}.")
        return
    header = ["Model", "Accelerator", "Precision", "GPUs", "Length", "Tokens/s/GPU", "MFU", "Kind", "Source"]
    print_table(header, rows, left_aligned_columns=(0, 1, 2, 7, 8))
    print_line("MFU counts attention causally, and is a share of the dense 16-bit peak.")


_CATALOG_PRINTERS = {"accelerators": _print_accelerators, "models": _print_models, "examples": _print_examples}


@click.command("list")
@click.argument("catalog", type=click.Choice([*_CATALOG_PRINTERS, "speeds"], case_sensitive=False))
@click.option("--accelerator", metavar="NAME", help="Only the speeds on this one.")
@click.option("--model", metavar="TEXT", help="Only the speeds of models with this in their name.")
def list_catalog(catalog: str, accelerator: str | None, model: str | None) -> None:
    """List the accelerators, the model presets, the example scenarios or published speeds."""
    if catalog == "speeds":
        _print_speeds(accelerator, model)
    elif accelerator or model:
        raise InputError(
            Problem(
                "--accelerator" if accelerator else "--model", "is only for `list speeds`.", code="conflicting_values"
            )
        )
    else:
        _CATALOG_PRINTERS[catalog]()


@click.command()
def schema() -> None:
    """Print the JSON Schema of a scenario file, for editors."""
    print_json(build_json_schema(MODEL))
