"""The stand-in for opening a workbook in Excel: every known cause of its repair prompt."""

from xml.etree.ElementTree import ParseError

from tests.excel.charts import check_chart, check_drawing
from tests.excel.package import Package, check_defined_names, check_parts, check_sheet_names, check_styles
from tests.excel.worksheets import WORKSHEET_CHECKS

PACKAGE_CHECKS = (check_parts, check_sheet_names, check_defined_names, check_styles)
PART_CHECKS = {"xl/worksheets": WORKSHEET_CHECKS, "xl/charts": (check_chart,), "xl/drawings": (check_drawing,)}


def find_violations(parts):
    """Return `(code, detail)` for each violation in `parts`, which maps archive paths to XML text."""
    try:
        package = Package(parts)
    except ParseError as error:
        return [("malformed_xml", str(error))]
    violations = [violation for check in PACKAGE_CHECKS for violation in check(package)]
    for directory, checks in PART_CHECKS.items():
        for path, tree in package.get_trees(directory).items():
            violations += [(code, f"{path}: {detail}") for check in checks for code, detail in check(package, tree)]
    return violations
