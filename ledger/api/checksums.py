"""Checksums at the end of each output file, which show whether it was modified or saved after it was written."""

import hashlib

_DIGEST_LENGTH = 64
_ARCHIVE_LABEL = b"flops-ledger sha256 "
CHECKSUM_COLUMN = "flops_ledger_sha256"


def _append_digest(body: bytes, suffix: bytes) -> bytes:
    """Return `body`, its SHA-256 digest in hexadecimal, and `suffix`."""
    return body + hashlib.sha256(body).hexdigest().encode() + suffix


def append_workbook_checksum(archive: bytes) -> bytes:
    """Return `archive` with its digest as the zip comment. Its last two bytes are the comment's length."""
    body = archive[:-2] + (len(_ARCHIVE_LABEL) + _DIGEST_LENGTH).to_bytes(2, "little")
    return body + _ARCHIVE_LABEL + hashlib.sha256(body).hexdigest().encode()


def append_html_checksum(html: str) -> bytes:
    """Return `html` in UTF-8, with its digest in a trailing comment."""
    return _append_digest(f"{html}\n<!-- flops-ledger sha256 ".encode(), b" -->\n")


def append_csv_checksum(csv_text: str) -> bytes:
    """Return `csv_text` in UTF-8, with its digest in the last cell. Its last column must be `CHECKSUM_COLUMN`."""
    return _append_digest(csv_text.removesuffix("\r\n").encode(), b"\r\n")


def has_valid_checksum(data: bytes) -> bool:
    """Return whether `data` is a workbook, HTML or CSV file that ends in its own digest."""
    text_candidates = (_append_digest(data[: -_DIGEST_LENGTH - len(suffix)], suffix) for suffix in (b" -->\n", b"\r\n"))
    return data == append_workbook_checksum(data[: -len(_ARCHIVE_LABEL) - _DIGEST_LENGTH]) or data in text_candidates
