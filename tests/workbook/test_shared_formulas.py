"""Expansion of shared formulas, which a file stores once for a whole range of cells."""

import io
import random
from html import escape

import pytest
from openpyxl.formula.translate import Translator
from openpyxl.utils.datetime import WINDOWS_EPOCH
from openpyxl.xml.constants import SHEET_MAIN_NS

from ledger.workbook.reader.sheet_cells import iter_cells

OPERANDS = [
    *("B7", "$B7", "B$7", "$B$7", "AB12:AC14", "B$3:B7", "B:B", "3:5", "$3:5", "3:$5", "Phases!C9", "'Q1 A2'!C9"),
    *('"B7"', '"say ""B7"" at 10:30"', '"{B7}"', "LOG10(B7)", "1E9", "p80_hours", "SUM({1,2})", "Costs[Q1]"),
]


@pytest.mark.parametrize("seed", range(100))
def test_shared_formula_expansion_matches_openpyxl_translator(seed):
    rng = random.Random(seed)
    formula = f"SUM({','.join(rng.sample(OPERANDS, 3))})"
    other_addresses = ["E8", "D9", "D20", "F21"]
    anchor_row = f'<row r="8"><c r="D8"><f t="shared" si="0" ref="D8:F21">{escape(formula)}</f></c></row>'
    other_rows = "".join(
        f'<row r="{address[1:]}"><c r="{address}"><f t="shared" si="0"/></c></row>' for address in other_addresses
    )
    sheet_xml = f'<worksheet xmlns="{SHEET_MAIN_NS}"><sheetData>{anchor_row}{other_rows}</sheetData></worksheet>'
    contents = [cell.content for cell in iter_cells(io.BytesIO(sheet_xml.encode()), [], WINDOWS_EPOCH)]
    assert contents == [
        formula,
        *(Translator(f"={formula}", "D8").translate_formula(address)[1:] for address in other_addresses),
    ]
