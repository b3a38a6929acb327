"""Settings for defaults, diagnostic thresholds and step sizes."""

from ledger.compiler import ModelModule, Section, UnusedInputRule
from ledger.compiler.constraints import accept_factor, accept_fraction, accept_hours, accept_number
from ledger.expressions.units import HOURS, PERCENT, RATIO
from ledger.model.settings import declare_setting

SETTINGS = Section(
    "Rules of thumb",
    [
        declare_setting(
            "chinchilla_ratio",
            "Compute-optimal tokens per parameter",
            accept_number(1, 10_000),
            RATIO,
            20,
            "From Hoffmann et al., arXiv 2203.15556.",
        ),
        declare_setting(
            "default_confidence",
            "Default confidence",
            accept_fraction(0.5, 0.95),
            PERCENT,
            0.8,
            "Sizes the contingency when none is given.",
        ),
        declare_setting(
            "default_contingency",
            "Default contingency share",
            accept_fraction(0, 3),
            PERCENT,
            0.15,
            "Used when there is no contingency and no range.",
        ),
        declare_setting(
            "default_achieved_low",
            "Default low of what is achieved",
            accept_fraction(0.01, 1),
            PERCENT,
            0.85,
            "For a line's own speed or goodput, while that range is blank.",
        ),
        declare_setting(
            "default_achieved_high",
            "Default high of the speed achieved",
            accept_factor(1, 3),
            PERCENT,
            1.05,
            "A line's own goodput is by default never exceeded.",
        ),
        declare_setting(
            "band_step", "MFU band step", accept_fraction(0.01, 0.25), PERCENT, 0.05, "Points of MFU between two bands."
        ),
        declare_setting(
            "what_if",
            "What-if change",
            accept_fraction(0.01, 0.9),
            PERCENT,
            0.1,
            "How far tokens, overheads and price move when ranked beside MFU and goodput.",
        ),
        declare_setting(
            "loss_per_doubling",
            "MFU lost when the cluster doubles",
            accept_fraction(0, 0.5),
            PERCENT,
            0.03,
            "For the last columns of the table of cluster sizes only. MegaScale lost 3 to 4%, Llama 3 7%.",
        ),
        declare_setting(
            "bytes_per_parameter",
            "Bytes per parameter",
            accept_number(1, 100),
            RATIO,
            16,
            "Weights, gradients and Adam state in mixed precision, for the memory that the model needs.",
        ),
        declare_setting(
            "bytes_per_weight",
            "Bytes per frozen weight",
            accept_number(0.1, 100),
            RATIO,
            2,
            "Of a model that is only run: under LoRA, in generation, or as a teacher or a reference.",
        ),
        declare_setting(
            "measured_low",
            "Doubt a measured speed under",
            accept_fraction(0.01, 1),
            PERCENT,
            0.25,
            "Of the typical one. It is then probably for other hardware or another model.",
        ),
        declare_setting(
            "measured_high", "Doubt a measured speed over", accept_factor(1, 10), PERCENT, 2.0, "Likewise."
        ),
        declare_setting(
            "goodput_margin",
            "Allow a goodput above its ceiling by",
            accept_fraction(0, 1),
            PERCENT,
            0.05,
            "Points. Some clusters fail less often than the reliability above says.",
        ),
        declare_setting(
            "convention_gap",
            "Warn if the other convention moves the request by",
            accept_fraction(0, 1),
            PERCENT,
            0.02,
            "Where one speed serves very different lengths.",
        ),
        declare_setting(
            "plausible_mfu",
            "Also warn above this causal MFU",
            accept_fraction(0.01, 1),
            PERCENT,
            None,
            "A limit of your own.",
        ),
        declare_setting(
            "plausible_goodput",
            "Also warn above this goodput",
            accept_fraction(0.01, 1),
            PERCENT,
            None,
            "A limit of your own.",
        ),
        declare_setting(
            "trusted_log_hours",
            "Shortest log to trust",
            accept_hours(0, 10_000),
            HOURS,
            24,
            "A shorter log has seen too few failures to give a goodput.",
        ),
    ],
)

UNUSED_INPUT_RULES = [
    UnusedInputRule(
        ["default_confidence"],
        condition="NOT(AND(is_default,has_ranges))",
        reason="it sizes only a default contingency on ranges",
    ),
    UnusedInputRule(
        ["default_contingency"],
        condition="OR(NOT(is_default),ranges_given)",
        reason="it sizes only a default contingency without ranges",
    ),
    UnusedInputRule(
        ["default_achieved_low"],
        condition="AND(OR(hours_by_speed_achieved=0,speed_achieved_from<>default_achieved_low),"
        "OR(hours_by_goodput_achieved=0,goodput_achieved_from<>default_achieved_low))",
        reason="no line takes its range from it",
    ),
    UnusedInputRule(
        ["default_achieved_high"],
        condition="OR(hours_by_speed_achieved=0,speed_achieved_to<>default_achieved_high)",
        reason="no line takes its range from it",
    ),
    UnusedInputRule(
        ["default_achieved_low"],
        condition="COUNT(speed_achieved_low,goodput_achieved_low)>0",
        reason="a range that is filled in does not follow it",
        is_inline_only=True,
    ),
    UnusedInputRule(
        ["default_achieved_high"],
        condition="ISNUMBER(speed_achieved_high)",
        reason="a range that is filled in does not follow it",
        is_inline_only=True,
    ),
    UnusedInputRule(
        ["measured_low", "measured_high"],
        condition="COUNT(phase_measured_gap,overhead_measured_gap)=0",
        reason="no training has a measured speed",
        label="A bound on measured speeds",
    ),
    UnusedInputRule(["convention_gap"], condition="NOT(carried_far)", reason="no speed serves very different lengths"),
    UnusedInputRule(["trusted_log_hours"], condition="ISBLANK(log_hours)", reason="the plan has no log"),
]

MODULE = ModelModule([SETTINGS], unused_input_rules=UNUSED_INPUT_RULES)
