"""Native spreadsheet charts. Every series refers to cells that are always filled, so no chart has empty points."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from openpyxl.chart import BarChart, ScatterChart
from openpyxl.chart.data_source import AxDataSource, NumData, NumDataSource, NumRef, NumVal, StrData, StrRef, StrVal
from openpyxl.chart.label import DataLabelList
from openpyxl.chart.marker import Marker
from openpyxl.chart.series import Series, SeriesLabel, XYSeries
from openpyxl.chart.shapes import GraphicalProperties
from openpyxl.chart.text import RichText, Text
from openpyxl.chart.title import Title
from openpyxl.drawing.line import LineProperties
from openpyxl.drawing.spreadsheet_drawing import AnchorMarker, TwoCellAnchor
from openpyxl.drawing.text import CharacterProperties, Paragraph, ParagraphProperties, RegularTextRun
from openpyxl.worksheet.worksheet import Worksheet

from ledger.compiler.layout import PositionedBlock
from ledger.compiler.sheets import Chart
from ledger.evaluation.results import Results
from ledger.expressions.units import ROUNDED_TOKENS
from ledger.workbook.writer.styles import AMBER, BLUE, GREY, NAVY

_INTEGER_AXIS_FORMAT = '[>=1000000]#,##0.0#,," M";[<=-1000000]-#,##0.0#,," M";#,##0'


class SeriesSpec(NamedTuple):
    """One data series of a chart: the symbol that has its values, its legend label and its RGB colour."""

    symbol_name: str
    label: str
    colour: str = BLUE


def _build_title(text: str, font_size: int = 1050, is_bold: bool = True) -> Title:
    """Return a chart or axis title. `font_size` is in hundredths of a point."""
    font = CharacterProperties(sz=font_size, b=is_bold, solidFill=NAVY if is_bold else GREY)
    paragraph = Paragraph(ParagraphProperties(defRPr=font), r=[RegularTextRun(font, text)])
    return Title(Text(rich=RichText(p=[paragraph])), overlay=False)


def _build_label_text_properties() -> RichText:
    return RichText(p=[Paragraph(ParagraphProperties(defRPr=CharacterProperties(sz=850, solidFill=GREY)), r=[])])


def _build_line_properties(colour: str, width: int = 9525) -> GraphicalProperties:
    """Return the properties of a solid line. `width` is in EMU, 12,700 per point."""
    return GraphicalProperties(ln=LineProperties(solidFill=colour, w=width))


def _apply_chart_style(chart: Any, title: str, y_format: str) -> Any:
    """Set the `title`, axes and legend of `chart`, and return it. `y_format` is the y axis's number format."""
    chart.title, chart.roundedCorners, chart.varyColors = _build_title(title), False, False
    chart.graphical_properties = _build_line_properties("E5E5E5")
    chart.visible_cells_only = False  # some series are in hidden columns
    for axis in (chart.x_axis, chart.y_axis):
        axis.delete, axis.txPr, axis.spPr = False, _build_label_text_properties(), _build_line_properties("BFBFBF")
    chart.x_axis.majorGridlines, chart.y_axis.majorGridlines.spPr = None, _build_line_properties("E5E5E5")
    chart.y_axis.number_format = y_format
    if len(chart.series) > 1:
        chart.legend.position, chart.legend.overlay, chart.legend.txPr = "b", False, _build_label_text_properties()
    else:
        chart.legend = None
    return chart


def _build_number_reference(results: Results, name: str) -> NumRef:
    """Return a reference to the symbol `name` with cached values, which file previews draw from."""
    values = results.cell_values[name]
    points = [NumVal(idx=index, v=value) for index, value in enumerate(values) if isinstance(value, float)]
    cached_data = NumData(results.model[name].item.unit.number_format, len(values), points)
    return NumRef(results.ranges[name].format_absolute_reference(), cached_data)


def _build_string_reference(results: Results, name: str) -> StrRef:
    values = results.cell_values[name]
    points = [StrVal(index, str(value)) for index, value in enumerate(values) if value is not None]
    return StrRef(results.ranges[name].format_absolute_reference(), StrData(len(values), points))


def _build_bar_chart(
    title: str, category_name: str, series_specs: list[SeriesSpec], number_format: str, results: Results
) -> Any:
    """Return a horizontal bar chart, whose category labels are the values of the symbol `category_name`."""
    chart = BarChart(barDir="bar", gapWidth=50, overlap=100)
    for index, spec in enumerate(series_specs):
        series = Series(index, index, SeriesLabel(v=spec.label), GraphicalProperties(solidFill=spec.colour))
        series.cat = AxDataSource(strRef=_build_string_reference(results, category_name))
        series.val, series.invertIfNegative = NumDataSource(_build_number_reference(results, spec.symbol_name)), False
        chart.series.append(series)
    chart.x_axis.scaling.orientation, chart.x_axis.tickLblPos, chart.y_axis.crosses = "maxMin", "low", "max"
    _apply_chart_style(chart, title, number_format)
    if len(series_specs) == 1:  # data labels replace the value axis
        hidden_label_options = dict.fromkeys(("showLegendKey", "showCatName", "showSerName", "showPercent"), False)
        chart.dataLabels = DataLabelList(showVal=True, txPr=_build_label_text_properties(), **hidden_label_options)
        chart.y_axis.tickLblPos, chart.y_axis.majorGridlines = None, None
        chart.y_axis.majorTickMark, chart.y_axis.spPr = None, GraphicalProperties(ln=LineProperties(noFill=True))
        chart.y_axis.number_format, chart.y_axis.scaling.min = ";;;", 0
    return chart


def _build_scatter_chart(
    title: str, x_axis_spec: tuple[str, str, str], series_specs: list[SeriesSpec], number_format: str, results: Results
) -> Any:
    """Return a scatter chart with lines. `x_axis_spec` is (symbol name, axis title, number format)."""
    chart, (x_name, x_label, x_format) = ScatterChart(scatterStyle="lineMarker"), x_axis_spec
    for index, spec in enumerate(series_specs):
        series = XYSeries(
            index, index, SeriesLabel(v=spec.label), _build_line_properties(spec.colour, 22000 if index == 0 else 12000)
        )
        series.xVal = AxDataSource(_build_number_reference(results, x_name))
        series.yVal = NumDataSource(_build_number_reference(results, spec.symbol_name))
        series.smooth, series.marker = False, Marker("none")
        chart.series.append(series)
    chart.x_axis.title, chart.x_axis.number_format, chart.x_axis.axPos = (
        _build_title(x_label, 850, False),
        x_format,
        "b",
    )
    return _apply_chart_style(chart, title, number_format)


_CHART_BUILDERS: dict[str, Callable[[Results], Any]] = {
    "confidence": partial(
        _build_scatter_chart,
        "GPU-hours that suffice",
        ("curve_confidence", "Confidence", "0%"),
        [SeriesSpec("curve_gpu_hours", "GPU-hours")],
        _INTEGER_AXIS_FORMAT,
    ),
    "swings": partial(
        _build_bar_chart,
        "Change in the request, in GPU-hours",
        "tornado_name",
        [SeriesSpec("tornado_best", "Best case"), SeriesSpec("tornado_worst", "Worst case", AMBER)],
        _INTEGER_AXIS_FORMAT,
    ),
    "bands": partial(
        _build_scatter_chart,
        "Subtotal in GPU-hours",
        ("band_point_mfu", "MFU of the lines that set most hours", "0%"),
        [SeriesSpec("band_point_hours", "Subtotal")],
        _INTEGER_AXIS_FORMAT,
    ),
    "ratios": partial(
        _build_bar_chart,
        "Tokens per parameter",
        "ratio_name",
        [SeriesSpec("ratio_value", "Tokens per parameter")],
        _INTEGER_AXIS_FORMAT,
    ),
    "progress": partial(
        _build_scatter_chart,
        "Tokens done",
        ("sample_hours", "Hours into the log", "General"),
        [SeriesSpec("sample_tokens_done", "Actual"), SeriesSpec("sample_planned_tokens", "Planned", AMBER)],
        ROUNDED_TOKENS.number_format,
    ),
    "mfu_over_time": partial(
        _build_scatter_chart,
        "MFU",
        ("sample_hours", "Hours into the log", "General"),
        [
            SeriesSpec("sample_mfu", "Measured"),
            SeriesSpec("sample_mfu_floor", "Planned low", AMBER),
            SeriesSpec("sample_mfu_ceiling", "Planned high", GREY),
        ],
        "0%",
    ),
}


def add_chart(worksheet: Worksheet, positioned: PositionedBlock, results: Results) -> None:
    """Add the chart block `positioned` to `worksheet`, with its data from `results`."""
    block, row, column = positioned.block, positioned.row - 1, positioned.column - 1
    assert isinstance(block, Chart)
    chart = _CHART_BUILDERS[block.name](results)
    bottom_right = AnchorMarker(col=column + block.column_count, row=row + block.row_count)
    chart.anchor = TwoCellAnchor(_from=AnchorMarker(col=column, row=row), to=bottom_right)
    worksheet.add_chart(chart)
