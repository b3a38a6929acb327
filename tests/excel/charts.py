"""Excel's rules for charts and drawings. One invalid chart makes it remove every drawing of the sheet."""

from tests.excel.package import check_number_format, find_duplicates
from tests.excel.worksheets import VALUE_PATTERNS

LABEL_POSITIONS = {"barChart": {"ctr", "inEnd", "inBase", "outEnd"}, "scatterChart": {"ctr", "l", "r", "t", "b"}}


def get_values(element, path):
    return [match.get("val") for match in element.iterfind(path)]


def check_plot(plot_area):
    (plot,) = (child for child in plot_area if child.tag.endswith("Chart"))
    for tag in ("idx", "order"):
        values = get_values(plot, f"{{*}}ser/{{*}}{tag}")
        if not 0 < len(values) <= 255 or find_duplicates(values):
            yield "chart_series", f"{tag}: {values}"
    axes = [child for child in plot_area if child.tag.endswith("Ax")]
    axis_ids, crossed_ids = ([get_values(axis, tag)[0] for axis in axes] for tag in ("{*}axId", "{*}crossAx"))
    if (
        len(set(axis_ids)) != 2
        or sorted(axis_ids) != sorted(get_values(plot, "{*}axId"))
        or crossed_ids != axis_ids[::-1]
    ):
        yield "chart_axes", axis_ids
    for position in set(get_values(plot, ".//{*}dLblPos")) - LABEL_POSITIONS[plot.tag.partition("}")[2]]:
        yield "chart_label_position", position


def check_chart(package, chart):
    yield from check_plot(chart.find("{*}chart/{*}plotArea"))
    for reference in chart.iterfind(".//{*}f"):
        if not package.is_valid_reference(reference.text):
            yield "chart_reference", reference.text
    for cache in chart.iterfind(".//{*}ptCount/.."):
        point_count, points = int(cache.find("{*}ptCount").get("val")), cache.findall("{*}pt")
        indices = [int(point.get("idx")) for point in points]
        pattern = VALUE_PATTERNS["n" if cache.tag.endswith("numCache") else "str"]
        has_valid_values = all(pattern.fullmatch(point.findtext("{*}v")) for point in points)
        if find_duplicates(indices) or max(indices, default=-1) >= point_count or not has_valid_values:
            yield "chart_cache", indices
    for number_format in chart.iterfind(".//{*}numFmt"):
        yield from check_number_format(number_format.get("formatCode"))
    for element in chart.iterfind(".//*[@sz]"):
        if not 100 <= int(element.get("sz")) <= 400_000:
            yield "font", f"sz={element.get('sz')}"
    for text_body in chart.iterfind(".//{*}bodyPr/.."):
        if text_body.find("{*}p") is None:
            yield "empty_element", text_body.tag


def check_drawing(package, drawing):
    for shape_id in find_duplicates(element.get("id") for element in drawing.iterfind(".//{*}cNvPr")):
        yield "duplicate_shape_id", shape_id
    for anchor in drawing.iterfind("{*}twoCellAnchor"):
        for axis in ("col", "row"):
            start, end = (int(anchor.findtext(f"{{*}}{corner}/{{*}}{axis}")) for corner in ("from", "to"))
            if not 0 <= start <= end:
                yield "drawing_anchor", f"{axis} {start} to {end}"
