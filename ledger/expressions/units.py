"""Units: the label and number format of each kind of value."""

from typing import NamedTuple


class Unit(NamedTuple):
    """A unit's `label`, which may be empty or dynamic, and its spreadsheet `number_format` code."""

    label: str
    number_format: str

    @property
    def is_date(self) -> bool:
        return "yyyy" in self.number_format


def _make_abbreviated_unit(label: str, decimal_pattern: str) -> Unit:
    """Return a unit that shows millions as M and billions as B, with `decimal_pattern` after the decimal point."""
    return Unit(label, f'[>=1000000000]#,##0.{decimal_pattern},,," B";[>=1000000]#,##0.{decimal_pattern},," M";#,##0')


TEXT = Unit("", "General")
YES_NO = Unit("", '"yes";"yes";"no"')
COUNT = Unit("", "#,##0")
NUMBER = Unit("", "#,##0.00")
RATIO = Unit("", "#,##0.0")
MULTIPLE = Unit("", '[<1]0.000"×";#,##0.0"×"')
PERCENT = Unit("", "0.0%")
SCALE = Unit("", "0.0###%")
PROBABILITY = Unit("", "0%")
PERCENT_CHANGE = Unit("", "+0.0%;-0.0%;0.0%")
SCIENTIFIC = Unit("", "0.000E+00")
DATE = Unit("", "d mmm yyyy")
DATETIME = Unit("", "d mmm yyyy hh:mm")
MONTH = Unit("", "mmm yyyy")
TOKENS = _make_abbreviated_unit("tokens", "0##")
ROUNDED_TOKENS = _make_abbreviated_unit("tokens", "0")
PARAMETERS = _make_abbreviated_unit("parameters", "00")
LENGTH = Unit("tokens", "#,##0")
SPEED = Unit("tokens/s/GPU", "#,##0")
FLOPS = Unit("FLOPs", "0.000E+00")
FLOPS_PER_TOKEN = Unit("FLOPs/token", '#,##0.000,,," G"')
PETAFLOP_DAYS = Unit("PFLOP/s-days", "[>=100]#,##0;0.00")
TFLOPS = Unit("TFLOP/s", "#,##0.0")
GIGABYTES = Unit("GB", "#,##0")
GPUS = Unit("GPUs", "#,##0")
SECONDS = Unit("seconds", "[<0.1]0.0000#;#,##0.0#")
HOURS = Unit("hours", "#,##0.0#")
GPU_HOURS = Unit("GPU-hours", "[>=100]#,##0;[=0]0;#,##0.0")
DAYS = Unit("days", "#,##0.0")
# A label that starts with = is a formula.
MONEY = Unit('=IF(priced,currency,"")', "#,##0")
PRICE = Unit('=IF(priced,currency,"")', "#,##0.00#")
# Hours are shown in the compute centre's allocation unit if there is one, and amounts in money if there is a price.
PLAN_UNIT_HOURS = GPU_HOURS._replace(label='=IF(plan_ok,hours_unit,"")')
AMOUNT = Unit("", '#,##0;-#,##0;"–"')
DIFFERENCE = Unit("", '+#,##0;-#,##0;"–"')
COST_LABEL = '=IF(priced,"Cost ("&currency&")","")'
