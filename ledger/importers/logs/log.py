"""The representation of one log file that every reader returns and the measurement consumes."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from io import TextIOWrapper
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ledger.errors import InputError, Problem

type FloatArray = NDArray[np.float64]
type BoolArray = NDArray[np.bool_]

# calendar: Unix seconds. elapsed: seconds since the job was launched. relative: seconds since an unknown origin.
type Clock = Literal["calendar", "elapsed", "relative", "none"]

COUNTER_COLUMNS = ("tokens", "samples", "step")  # the most direct measure of progress first
SETTING_COLUMNS = ("sequence_length", "tokens_per_step", "gpus")
BLOCK_CHARACTERS = 2**22


class Log(NamedTuple):
    """A parsed log. `rows` has those of these float columns that the file provides:

    time                    seconds on `clock`
    tokens, samples, step   cumulative counters
    step_seconds            the time of one step
    speed, gpu_speed        tokens/s, of unstated scope and for one GPU
    launch                  1 on the first row after the job was started
    sequence_length, tokens_per_step, gpus      settings, which apply until they are logged again
    """

    location: str
    rows: pd.DataFrame
    clock: Clock
    advice: str  # appended to errors: how to make this log format record tokens and time


def make_input_error(location: object, message: str, *, code: str) -> InputError:
    """Return an InputError with one problem at `location`."""
    return InputError(Problem(str(location), message, code=code))


def get_column(rows: pd.DataFrame, name: str) -> FloatArray:
    """Return the column `name` of `rows` as floats, or all NaN if it is missing."""
    return rows[name].to_numpy(dtype=float) if name in rows else np.full(len(rows), np.nan)


def compute_median_increment(counter: FloatArray) -> float:
    """Return the median positive difference between consecutive values of `counter`, or 0 if there is none."""
    increments = np.diff(counter)
    return float(np.median(increments[increments > 0])) if (increments > 0).any() else 0.0


class TextSource:
    """A text file, read in blocks of whole lines to limit memory use. `on_progress` receives each new byte count."""

    def __init__(self, path: Path, on_progress: Callable[[int], None] | None) -> None:
        self.path = path
        self._on_progress = on_progress
        self._reported_byte_count = 0

    def iter_blocks(self) -> Iterator[str]:
        """Yield the file's text in blocks of whole lines, decompressing gzip. Raise InputError if it is unreadable."""
        if self.path.suffix.lower() in (".bz2", ".xz", ".zst", ".zip"):
            raise make_input_error(
                self.path,
                "has an unsupported compression format; only gzip is supported. Decompress it first.",
                code="unsupported_compression",
            )
        try:
            yield from self._read_blocks()
        except (OSError, EOFError, zlib.error) as error:
            message = f"cannot be read: {getattr(error, 'strerror', None) or error}."
            raise make_input_error(self.path, message, code="file_unreadable") from None

    def _read_blocks(self) -> Iterator[str]:
        with self.path.open("rb") as raw_file:
            binary_file = gzip.GzipFile(fileobj=raw_file) if self.path.suffix.lower() == ".gz" else raw_file
            text_file = TextIOWrapper(binary_file, encoding="utf-8-sig", errors="replace")
            while block := text_file.read(BLOCK_CHARACTERS) + text_file.readline():
                byte_offset = raw_file.tell()
                if self._on_progress and byte_offset > self._reported_byte_count:  # a second pass is not reported again
                    self._on_progress(byte_offset - self._reported_byte_count)
                    self._reported_byte_count = byte_offset
                yield block.replace("\xa0", " ")  # as pasted from a web page
