"""Compiles model modules and sheets into a `FormulaGraph`.

Compilation resolves every reference, generates the validation of every input, and assigns every block to a sheet.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from ledger.compiler import overwrite_detection, unused_inputs, validation, violation_flags
from ledger.compiler.declarations import (
    BlockingRule,
    Column,
    Formula,
    Input,
    ModelModule,
    Section,
    Table,
    TableExtension,
)
from ledger.compiler.sheets import WORKINGS_SHEET, Block, BlockRow, Caption, Sheet, get_blocks_by_column
from ledger.compiler.text_formulas import declare_formatted_value
from ledger.errors import format_suggestion
from ledger.expressions.references import (
    GLOBAL_PREFIX,
    RELATIVE_PREFIXES,
    SHEET_PREFIX,
    find_column_spans,
    find_references,
)


class ModelError(LookupError):
    """An invalid declaration, or a lookup of an undeclared symbol or table."""


class Symbol(NamedTuple):
    """A symbol table entry: a declaration and its enclosing block."""

    item: Column  # the declaration
    condition: str  # the enclosing block's condition, which `item` may override
    table: Table | None = None  # None for a scalar

    @property
    def formulas(self) -> list[str]:
        """The result of `Formula.build_formulas`, or an empty list if `item` is not a `Formula`."""
        return self.item.build_formulas(self.condition) if isinstance(self.item, Formula) else []

    @property
    def row_dimension(self) -> str:
        return self.item.row_dimension if isinstance(self.item, Formula) else ""

    def resolve_reference(self, prefix: str, name: str) -> str:
        """Return the symbol name that the reference `prefix` + `name` denotes in this symbol's formula."""
        if prefix in (GLOBAL_PREFIX, SHEET_PREFIX):
            return name
        if self.table and prefix in RELATIVE_PREFIXES:
            return self.table.qualify_name(name)
        if prefix == f"{self.row_dimension}.":
            return f"{self.row_dimension}_{name}"
        return prefix + name  # undeclared, so compilation rejects it


class FormulaGraph:
    """The symbol table and dependency graph of a compiled model. `graph["phase_tokens"]` is a `Symbol`.

    `symbols` and `dependencies` (direct ones only) are keyed by symbol name. `inputs` has the scalar inputs, and
    `input_tables` the tables that a scenario fills. `sections` and `tables` include the generated blocks.
    """

    def __init__(self, modules: Sequence[ModelModule], sheets: Sequence[Sheet]) -> None:
        """Compile `modules`, to be positioned as `sheets` lists them. Raise `ModelError` for an invalid declaration."""
        self._sheets = sheets
        self.sections: list[Section] = []
        self.tables: dict[str, Table] = {}
        self._add_blocks(block for module in modules for block in module.blocks)
        self.unused_input_diagnostics = unused_inputs.compile_unused_input_rules(
            self.sections, self.tables.values(), [rule for module in modules for rule in module.unused_input_rules]
        )
        verifications = list(overwrite_detection.build_formula_verifications(sheets))
        self._add_blocks(
            [*self.unused_input_diagnostics.blocks, *(extension for extension, _ in verifications if extension)]
        )
        diagnostic_rules = [
            overwrite_detection.OVERWRITE_RULE,
            *(rule for module in modules for rule in module.diagnostic_rules),
            self.unused_input_diagnostics.diagnostic_rule,
        ]
        validation_blocks = validation.compile_validation(self.sections, list(self.tables.values()), diagnostic_rules)
        self._add_blocks([*validation_blocks.tables, validation_blocks.validity_conditions])
        self.validation_rules, self.diagnostic_rules = validation_blocks.rules, validation_blocks.diagnostic_rules
        self._validate_diagnostic_codes()
        self.input_tables = [table for table in self.tables.values() if table.key]
        self.inputs = {
            item.name: item for section in self.sections for item in section.items if isinstance(item, Input)
        }

        self.symbols: dict[str, Symbol] = {}
        self.dependencies: dict[str, set[str]] = {}
        self._declare_symbols([*self.sections, *self.tables.values()])
        self._declare_symbols(self._add_blocks([self._declare_formatted_values()]))
        self.monitored_groups = [
            *overwrite_detection.group_monitored_symbols(self._iter_monitorable_symbols()),
            *(group for _, group in verifications),
        ]
        self._declare_symbols(self._add_blocks(overwrite_detection.build_detection_blocks(self.monitored_groups)))
        self._reject_undeclared_references()
        # The values, in an unedited workbook, of the symbols that detect stray and overwritten cells.
        self.unedited_values = {
            **dict.fromkeys(validation_blocks.stray_count_names, 0.0),
            "watch_count": 0.0,
            "can_watch": True,
        }

    def __getitem__(self, name: str) -> Symbol:
        if name not in self.symbols:
            raise ModelError(f"Unknown symbol {name!r}.{format_suggestion(name, self.symbols)}")
        return self.symbols[name]

    def get_table(self, name: str) -> Table:
        """Return the compiled table `name`, which includes its extensions and flag columns."""
        if name not in self.tables:
            raise ModelError(f"Unknown table {name!r}.{format_suggestion(name, self.tables)}")
        return self.tables[name]

    @property
    def blocking_rules(self) -> dict[int, BlockingRule]:
        """The blocking rules by their 0-based row index in the `check` table."""
        return {
            row_index: rule for row_index, rule in enumerate(self.diagnostic_rules) if isinstance(rule, BlockingRule)
        }

    def find_dependencies(self, root_names: Iterable[str], constant_names: Collection[str] = ()) -> set[str]:
        """Return `root_names` and their transitive dependencies. Traversal stops at `constant_names`."""
        visited, pending = set(), [name for name in root_names if self[name]]
        while pending:
            name = pending.pop()
            if name not in visited and name in self.symbols:
                visited.add(name)
                pending += () if name in constant_names else self.dependencies[name]
        return visited

    @cached_property
    def sheets(self) -> list[Sheet]:
        """The sheets with their tables compiled, followed by the Workings sheet for all remaining blocks."""

        def get_compiled_block(block: Block) -> Block:
            if isinstance(block, Section) and block not in self.sections:
                raise ModelError(f"Section “{block.title}” is on a sheet, but no ModelModule declares it.")
            return self.get_table(block.name) if isinstance(block, Table) else block

        sheets = [
            sheet._replace(
                block_rows=[
                    {column: get_compiled_block(block) for column, block in get_blocks_by_column(block_row).items()}
                    for block_row in sheet.block_rows
                ]
            )
            for sheet in self._sheets
        ]
        title = "Workings: nothing here needs editing"
        return [
            *sheets,
            Sheet(WORKINGS_SHEET, "reference", [*self._iter_unpositioned_blocks(sheets)], (56, *[17] * 70), title),
        ]

    @cached_property
    def caption_names(self) -> set[str]:
        """The symbols that a `Caption` positions outside their section."""
        blocks = (block for sheet in self._sheets for block in sheet.iter_blocks())
        return {block.content for block in blocks if isinstance(block, Caption) and block.is_symbol}

    def _iter_unpositioned_blocks(self, sheets: Sequence[Sheet]) -> Iterator[BlockRow]:
        """Yield the blocks that are on none of `sheets`, and the working columns of their tables without inputs."""
        positioned_blocks = {block for sheet in sheets for block in sheet.iter_blocks()}
        yield from (section for section in self.sections if section not in positioned_blocks)
        for table in self.tables.values():
            if table not in positioned_blocks:
                yield replace(table, columns=table.all_columns, working_columns=())
            elif table.working_columns and not table.inputs:
                yield replace(
                    table,
                    title=f"Steps of “{table.static_title}”",
                    columns=table.working_columns,
                    working_columns=(),
                    hint="",
                )

    def _add_blocks(self, blocks: Iterable[Section | Table | TableExtension]) -> list[Section | Table]:
        """Register the sections and tables in `blocks` and return them. Merge each extension into its table."""
        blocks = list(blocks)
        self.sections += [block for block in blocks if isinstance(block, Section)]
        self.tables |= {block.name: block for block in blocks if isinstance(block, Table)}
        for extension in (block for block in blocks if isinstance(block, TableExtension)):
            table = self.get_table(extension.table)
            self.tables[table.name] = replace(table, working_columns=[*table.working_columns, *extension.columns])
        return [block for block in blocks if not isinstance(block, TableExtension)]

    def _declare_symbols(self, blocks: Iterable[Section | Table]) -> None:
        """Add every item of `blocks` to `symbols` and `dependencies`."""
        for block in blocks:
            table = block if isinstance(block, Table) else None
            for item in block.all_columns if isinstance(block, Table) else block.items:
                name = table.qualify_name(item.name) if table else item.name
                if name in self.symbols:
                    raise ModelError(f"Symbol {name} is declared twice, the second time in “{block.title}”.")
                self.symbols[name] = Symbol(item, block.condition, table)
                self.dependencies[name] = self._find_direct_dependencies(self.symbols[name])

    def _iter_monitorable_symbols(self) -> Iterator[tuple[str, str, Table | None, str]]:
        """Yield (name, sheet name, table, row dimension) for each formula that does not depend on `watch_count`."""
        dependents = {"watch_count"}
        while new_dependents := {
            name
            for name, dependencies in self.dependencies.items()
            if name not in dependents and not dependents.isdisjoint(dependencies)
        }:
            dependents |= new_dependents
        sheet_by_symbol = {
            name: sheet.name
            for sheet in self._sheets
            for block in sheet.iter_blocks()
            for name in self._list_symbol_names(block)
        }
        for name, (item, _, table) in self.symbols.items():
            if isinstance(item, Formula) and name not in dependents:
                yield name, sheet_by_symbol.get(name, WORKINGS_SHEET), table, item.row_dimension

    def _list_symbol_names(self, block: Block) -> list[str]:
        """Return the names of the symbols whose cells are on the same sheet as `block`."""
        if isinstance(block, Table):
            table = self.get_table(block.name)
            return [
                table.qualify_name(column.name) for column in (table.all_columns if table.inputs else table.columns)
            ]
        if isinstance(block, Section):
            return [item.name for item in block.items]
        return [block.content] if isinstance(block, Caption) and block.is_symbol else []

    def _find_direct_dependencies(self, symbol: Symbol) -> set[str]:
        formulas = symbol.formulas
        references = find_references(" ".join(formulas))
        names = {symbol.resolve_reference(prefix, name) if prefix else name for prefix, name in references}
        if symbol.table and formulas and ":@" in formulas[0]:
            column_names = [column.name for column in symbol.table.all_columns]
            for first, last in find_column_spans(formulas[0]):
                names.update(
                    map(symbol.table.qualify_name, column_names[column_names.index(first) : column_names.index(last)])
                )
        return names

    def _declare_formatted_values(self) -> Section:
        """Return a section of the referenced `<name>_as_<style>` cells, which keep text formulas short."""
        referenced_names = (name for text in self._collect_dynamic_texts() for _, name in find_references(text))
        undeclared_names = set(referenced_names).union(*self.dependencies.values()) - self.symbols.keys()
        return Section(
            "Figures in words",
            [formula for name in sorted(undeclared_names) if (formula := declare_formatted_value(name))],
        )

    def _collect_dynamic_texts(self) -> set[str]:
        """Return the titles, hints, labels, units and notes that are formulas."""
        blocks: list[Section | Table] = [*self.sections, *self.tables.values()]
        texts = {text for block in blocks for text in (block.title, block.hint)} | {
            *self.unused_input_diagnostics.notes.values()
        }
        for item, _, _ in self.symbols.values():
            texts |= {item.label, item.unit.label, item.note if isinstance(item, Formula) else ""}
        return {text for text in texts if text.startswith("=")}

    def _validate_diagnostic_codes(self) -> None:
        labels_by_code: dict[str, str] = {}
        for rule in self.diagnostic_rules:
            if rule.code in labels_by_code:
                raise ModelError(
                    f"Rules “{labels_by_code[rule.code]}” and “{rule.label}” have the same code {rule.code!r}."
                )
            labels_by_code[rule.code] = rule.label

    def _reject_undeclared_references(self) -> None:
        declared_names = self.symbols.keys() | {
            name for table in self.input_tables for name in violation_flags.get_input_range_names(table)
        }
        references_by_source = self.dependencies | {
            text: {name for _, name in find_references(text)} for text in self._collect_dynamic_texts()
        }
        for source, names in references_by_source.items():
            for name in sorted(names - declared_names):
                raise ModelError(
                    f"{source} references undeclared symbol {name}.{format_suggestion(name, declared_names)}"
                )
