"""Cell styles, and the differential styles of conditional formats."""

from functools import cache
from typing import NamedTuple

from openpyxl.cell import Cell
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.styles.differential import DifferentialStyle
from openpyxl.worksheet.worksheet import Worksheet

NAVY, BLUE, PALE_BLUE, AMBER, GREY = "1F3A5F", "2F6DB5", "EAF0F8", "C77700", "595959"
TAB_COLOURS = {"summary": NAVY, "input": "E0B400", "result": BLUE, "reference": "A6A6A6"}
_THIN_SIDE = Side("thin", color="D0D5DD")
_BORDERS = {"box": Border(_THIN_SIDE, _THIN_SIDE, _THIN_SIDE, _THIN_SIDE)}


class CellStyle(NamedTuple):
    """The font, fill, alignment and border of a cell. `size` is in points, and colours are hexadecimal RGB."""

    size: float = 10
    bold: bool = False
    colour: str = "1A1A1A"
    fill: str = ""
    align: str = "left"
    vertical: str = "center"
    wrap: bool = False
    border: str = ""
    font: str = "Calibri"
    indent: int = 0


_HEADER_STYLE = CellStyle(bold=True, colour="FFFFFF", fill=NAVY, wrap=True)
CELL_STYLES = {
    "title": CellStyle(18, True, NAVY, wrap=True),
    "banner": CellStyle(colour=GREY, wrap=True, vertical="top"),
    "heading": CellStyle(12, True, NAVY, vertical="bottom"),
    "section": CellStyle(12, True, NAVY, PALE_BLUE),
    "section_hint": CellStyle(9, colour=GREY, fill=PALE_BLUE),
    "header": _HEADER_STYLE,
    "figure_header": _HEADER_STYLE._replace(align="right"),
    "step_header": CellStyle(9, colour=GREY, fill="EDEDED", wrap=True),
    "body": CellStyle(wrap=True),
    "aside": CellStyle(wrap=True, indent=1),
    "term": CellStyle(bold=True, colour=NAVY, wrap=True),
    "lead": CellStyle(13, wrap=True),
    "note": CellStyle(9, colour=GREY, wrap=True),
    "hint": CellStyle(9, colour=GREY),
    "input": CellStyle(colour="0000CC", fill="FFF9DB", border="box"),
    "value": CellStyle(),
    "total_label": CellStyle(bold=True, fill=PALE_BLUE),
    "total": CellStyle(bold=True, fill=PALE_BLUE, align="right"),
    "step": CellStyle(9, colour=GREY),
    "bar": CellStyle(9, colour=BLUE, font="Courier New"),
    "status": CellStyle(11, True, align="center"),
    "figure": CellStyle(align="right"),
    "frozen": CellStyle(9, colour=GREY, fill="EDEDED"),
    "facts_header": _HEADER_STYLE._replace(indent=2),
    "fact_label": CellStyle(indent=2),
    "fact": CellStyle(bold=True, colour=NAVY, align="right"),
    "fact_words": CellStyle(9, colour=GREY, wrap=True, indent=1),
}


def _make_highlight_style(font_colour: str, fill_colour: str) -> DifferentialStyle:
    """Return the style of a conditional format. Both colours are hexadecimal RGB."""
    return DifferentialStyle(
        Font(color=f"FF{font_colour}"), fill=PatternFill(bgColor=f"FF{fill_colour}", fill_type="solid")
    )


OK_FORMAT, WARNING_FORMAT, ERROR_FORMAT = (
    _make_highlight_style("14532D", "DCF2E3"),
    _make_highlight_style("6B3D00", "FFEBC2"),
    _make_highlight_style("FFFFFF", "B42318"),
)
TOTAL_ROW_FORMAT = DifferentialStyle(Font(bold=True), fill=PatternFill(bgColor=f"FF{PALE_BLUE}", fill_type="solid"))
BLANK_FORMAT = _make_highlight_style("FFFFFF", "FFFFFF")
STRIKETHROUGH_FORMAT = DifferentialStyle(Font(color=f"FF{GREY}", strike=True))
OVERWRITTEN_FORMAT = _make_highlight_style("000000", "FFB066")


@cache  # openpyxl finds a reused object by identity, but compares a new one field by field
def _get_font(name: str, size: float, is_bold: bool, colour: str) -> Font:
    return Font(name=name, size=size, bold=is_bold, color=f"FF{colour}")


@cache
def _get_fill(colour: str) -> PatternFill:
    return PatternFill("solid", fgColor=f"FF{colour}")


class StyleRegistry:
    """Registers each style with the workbook once, through a detached cell. `get_style_id` is the cached lookup."""

    def __init__(self, worksheet: Worksheet) -> None:
        self._worksheet, self.get_style_id = worksheet, cache(self._register_style)

    def _register_style(self, style: CellStyle, number_format: str = "General", has_quote_prefix: bool = False) -> int:
        """Return the workbook's ID for `style` with `number_format`. A quote prefix keeps the content as text on
        editing.
        """
        cell = Cell(self._worksheet, 1, 1)
        cell.font = _get_font(style.font, style.size, style.bold, style.colour)
        cell.alignment = Alignment(style.align, style.vertical, wrap_text=style.wrap, indent=style.indent)
        cell.number_format, cell.quotePrefix = number_format, has_quote_prefix
        if style.fill:
            cell.fill = _get_fill(style.fill)
        if style.border:
            cell.border = _BORDERS[style.border]
        return cell.style_id
