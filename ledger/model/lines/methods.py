"""The methods by which a line runs its model, each with its FLOPs per token and its memory requirement."""

from typing import NamedTuple

from ledger.compiler import Formula, Input, UnusedInputRule
from ledger.compiler.constraints import accept_choice
from ledger.compiler.text_formulas import quote_text
from ledger.expressions.units import COUNT
from ledger.model.architecture.models import declare_model_reference, lookup_model_row


class Method(NamedTuple):
    """A training or inference method. `flops` and `memory` are `str.format` templates for formulas."""

    name: str
    title: str
    flops: str  # per token, from F (the model's training FLOPs), W (the weight FLOPs in F) and T (the teacher's F)
    memory: str = "{trained}"  # in bytes, from the sizes of the trained model, frozen model and frozen teacher
    is_pretraining: bool = False  # whether its tokens count in the Chinchilla check
    description: str = ""  # a sentence for the report


METHODS = (
    Method("train", "Training", "{F}", is_pretraining=True),
    Method("sft", "SFT", "{F}", description="Supervised fine-tuning takes the FLOPs of training."),
    Method("lora", "LoRA", "{F}-{W}/3", "{frozen}", description="LoRA saves the gradients of the frozen weights."),
    Method(
        "dpo", "DPO", "{F}*4/3", "{trained}+{frozen}", description="DPO adds the forward pass of a reference model."
    ),
    Method(
        "distill",
        "Distillation",
        "{F}+{T}/3",
        "{trained}+{teacher}",
        is_pretraining=True,
        description="Distillation adds the teacher’s forward pass.",
    ),
    Method("generate", "Generation", "{F}/3", "{frozen}", description="Generation is the forward pass alone."),
    Method(
        "rl",
        "RL",
        "{F}*(4+@passes)/3",
        "{trained}+{frozen}",
        description=(
            "Reinforcement learning adds generation and its extra forward passes, and counts attention causally."
        ),
    ),
)
_METHOD_NAMES = [method.name for method in METHODS]
METHOD_TITLES = {method.name: method.title for method in METHODS}
METHOD_CONSTRAINT = accept_choice(*_METHOD_NAMES)


def build_method_condition(name: str) -> str:
    """Return the condition that the row's method is `name`.

    An error value in the cell does not propagate, so the condition can decide whether another input is required.
    """
    return f'COUNTIF(@method,"{name}")=1'


def build_method_number(cell: str) -> str:
    """Return the formula for the 1-based index in `METHODS` of the method named in `cell`, or 1 if none matches."""
    return "1" + "".join(f'+{index}*({cell}="{name}")' for index, name in enumerate(_METHOD_NAMES) if index)


def get_method_number(name: str) -> int:
    """Return the 1-based index in `METHODS` of the method `name`."""
    return _METHOD_NAMES.index(name) + 1


def select_by_method(field_name: str, method_number: str = "@method_number", **substitutions: str) -> str:
    """Return a CHOOSE formula over each method's template `field_name`, formatted with `substitutions`.

    `method_number` is the formula for the 1-based index in `METHODS`.
    """
    return (
        f"CHOOSE({method_number},{','.join(getattr(method, field_name).format(**substitutions) for method in METHODS)})"
    )


METHOD_TITLE = f"CHOOSE(@method_number,{','.join(quote_text(method.title) for method in METHODS)})"
IS_PRETRAINING = (
    f"OR({','.join(f'@method_number={number}' for number, method in enumerate(METHODS, 1) if method.is_pretraining)})"
)

METHOD = Input(
    "method",
    "Method",
    key="method",
    constraint=METHOD_CONSTRAINT,
    note="Blank means train. For dpo, tokens count both responses.",
    visible_with=["method"],
    width=10,
)
TEACHER, KNOWN_TEACHER_RULE = declare_model_reference(
    "teacher", "Teacher", "For distill: a model's name.", required=build_method_condition("distill")
)

METHOD_COLUMNS = [
    Formula("method_number", "Its method", f"IF(ISBLANK(@method),1,{build_method_number('@method')})", COUNT),
    Formula("method_name", "Its name", f'IF(ISBLANK(@method),"{_METHOD_NAMES[0]}",LOWER(@method))'),
    Formula(
        "teacher_row",
        "Its teacher",
        f"MAX(1,{lookup_model_row('@teacher')})",
        COUNT,
        condition='AND(@on=1,@method="distill")',
        fallback="0",
    ),
]


def declare_unused_teacher_rule(table_name: str) -> UnusedInputRule:
    """Return the rule that reports a teacher in a row of `table_name` whose method is not distill."""
    return UnusedInputRule([f"{table_name}_teacher"], condition="@teacher_row=0", reason="the method is not distill")
