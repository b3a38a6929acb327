"""Size-limited reads and atomic writes."""

import os
import stat
from collections.abc import Iterable, Mapping
from pathlib import Path

from ledger.errors import InputError, Problem


def get_resource_directory(name: str) -> Path:
    """Return the directory `name` (`templates` or `scenarios`), in the installed package or beside it in a checkout."""
    package_directory = Path(__file__).parent
    return package_directory / name if (package_directory / name).is_dir() else package_directory.parent / name


def read_limited_bytes(path: Path, max_bytes: int, file_description: str) -> bytes:
    """Return the contents of `path`. Raise `InputError` if it is unreadable or larger than `max_bytes`.

    `file_description`, such as "a scenario", names the kind of file in the message.
    """
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(Problem(str(path), f"cannot be read: {error.strerror}.", code="file_unreadable")) from None
    if len(data) > max_bytes:
        raise InputError(
            Problem(
                str(path),
                f"is over {max_bytes // 1_000_000} MB, the limit for {file_description}.",
                code="limit_exceeded",
            )
        )
    return data


def reject_input_overwrite(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raise `InputError` if one of `outputs` is the same file as one of `inputs`."""
    existing_inputs = [path for path in inputs if path.exists()]
    for output in outputs:
        if output.exists() and any(output.samefile(path) for path in existing_inputs):
            raise InputError(
                Problem(
                    str(output),
                    "is an input of this command. Choose another output path with -o.",
                    code="output_is_input",
                )
            )


def make_write_error(location: object, reason: str | None) -> InputError:
    """Return the error for an output file at `location` that cannot be written for `reason`."""
    return InputError(Problem(str(location), f"cannot be written: {reason}.", code="file_unwritable"))


def write_files_atomically(files: Mapping[Path, bytes]) -> None:
    """Write `files` through temporary files, all synced before the first rename, so a failed write changes no file."""
    temporary_paths: dict[Path, Path] = {}
    try:
        for path, data in files.items():
            target = path.resolve()
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.exists() and not target.is_file():
                raise make_write_error(path, "it is not a regular file")
            temporary_paths[target] = target.with_name(f".{os.getpid()}-{len(temporary_paths)}.flops-ledger.tmp")
            with temporary_paths[target].open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                temporary_paths[target].chmod(stat.S_IMODE(target.stat().st_mode))
        for path, temporary_path in temporary_paths.items():
            temporary_path.replace(path)
    except OSError as error:
        raise make_write_error(path, error.strerror) from None
    finally:
        for temporary_path in temporary_paths.values():
            temporary_path.unlink(missing_ok=True)
