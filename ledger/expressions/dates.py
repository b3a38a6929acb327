"""Conversion between datetimes and spreadsheet serial numbers, which count days since 1899-12-30."""

from datetime import datetime, timedelta

_MAX_SERIAL = 2_958_000  # late in the year 9999
_EPOCH = datetime(1899, 12, 30)


def to_serial(timestamp: datetime) -> float:
    """Return `timestamp` as a serial number in fractional days."""
    return (timestamp - _EPOCH) / timedelta(days=1)


def from_serial(serial: float) -> datetime:
    """Return the datetime of `serial`, in days, rounded to the second."""
    return _EPOCH + timedelta(seconds=round(serial * 86400))


def is_valid_date(serial: float) -> bool:
    """Return whether `serial`, in days, is in the range that both spreadsheets and `datetime` support."""
    return 1 <= serial <= _MAX_SERIAL
