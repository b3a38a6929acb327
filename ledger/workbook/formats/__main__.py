"""`python -m ledger.workbook.formats` releases the current workbook format by writing its manifest."""

from ledger.model import MODEL
from ledger.workbook.formats.manifest import RELEASED_FORMATS_DIRECTORY, describe_format

current_format = describe_format(MODEL)
path = RELEASED_FORMATS_DIRECTORY / f"{current_format.number}.json"
if path.exists():
    raise SystemExit(f"Format {current_format.number} is already released. Increment WORKBOOK_FORMAT first.")
path.write_text(current_format.to_json(), encoding="utf-8")
print(f"Wrote {path}")
