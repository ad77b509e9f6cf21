"""dbt's metrics and semantic models, as terms with their definitions."""

import re
from collections.abc import Iterator, Mapping, Sequence

from knowledge_pipeline.catalog.annotations import Topic, sentence
from knowledge_pipeline.catalog.sources.dbt_artifacts import Project
from knowledge_pipeline.catalog.sources.dbt_semantics import (
    Element,
    Filtered,
    Metric,
    MetricInput,
    SemanticModel,
    Window,
)
from knowledge_pipeline.sqltext.inventory import Table

_ELEMENT = re.compile(r"""\{\{\s*(?:Time)?(?:Dimension|Entity)\(\s*['"](\w+)['"][^{}]*\}\}""")
_AGGREGATES = {
    "average": "avg({})",
    "count_distinct": "count(distinct {})",
    "sum_boolean": "sum(case when {} then 1 else 0 end)",
}


def definitions(project: Project, tables: Mapping[str, Table]) -> Iterator[tuple[Table, Topic]]:
    """Each with every table that it is computed from. `tables` are by the key of their model."""
    layer = _Layer(project, tables)
    for key, metric in sorted(project.metrics.items()):
        topic = _topic(key, "metric", metric, f"It is {layer.formula(metric)}.")
        yield from ((table, topic) for table in layer.tables_of(key))
    named = {metric.name for metric in project.metrics.values()}
    for key, model in sorted(project.semantic_models.items()):
        for table in layer.tables_of(key):
            whole = _topic(key, "semantic model", model, _outline(model, table))
            # Every statement on the table would ask for a term that is only the table's name.
            own = {name.casefold() for name in (table.name, *(project.nodes[one].name for one in layer.models_of(key)))}
            yield table, whole._replace(terms=tuple(term for term in whole.terms if term.casefold() not in own))
            for measure in (measure for measure in model.measures if measure.name not in named):
                formula = f"It is {layer.aggregate(model, measure, '')}."
                yield table, _topic(f"{key}.{measure.name}", "measure", measure, formula)
            columns = {column.name.casefold() for column in table.columns}
            for dimension in model.dimensions:
                if dimension.label or dimension.name.casefold() not in columns:
                    formula = f"It is {dimension.expr or dimension.name} in {table.qualified_name}."
                    yield table, _topic(f"{key}.{dimension.name}", "dimension", dimension, formula)


def _topic(key: str, kind: str, defined: Metric | SemanticModel | Element, formula: str) -> Topic:
    names = tuple(dict.fromkeys(filter(None, (defined.label.strip(), defined.name))))
    head = f"{names[0]}, the dbt {kind} {defined.name}" if names[1:] else f"{defined.name}, a dbt {kind}"
    return Topic(key, head, f"{sentence(defined.description)} {formula}".replace("\0", "").strip(), names)


def _outline(model: SemanticModel, table: Table) -> str:
    keys = [f"{entity.expr or entity.name} is the {entity.type} key of {entity.name}" for entity in model.entities]
    dimensions = ", ".join(dimension.name for dimension in model.dimensions)
    notes = [
        f"Its rows are in {table.qualified_name}{', where ' if keys else ''}{'; '.join(keys)}.",
        dimensions and f"Its dimensions are {dimensions}.",
        model.defaults.agg_time_dimension and f"Its time is {model.defaults.agg_time_dimension}.",
    ]
    return " ".join(
        [*filter(None, notes), *(f"{one.name}: {sentence(one.description)}" for one in _described(model, table))]
    )


def _described(model: SemanticModel, table: Table) -> list[Element]:
    """The dimensions that are plain columns, and so get no note of their own."""
    columns = {column.name.casefold() for column in table.columns}
    return [one for one in model.dimensions if one.description and not one.label and one.name.casefold() in columns]


class _Layer:
    def __init__(self, project: Project, tables: Mapping[str, Table]) -> None:
        self._project, self._tables = project, tables
        self._models = {model.name: model for model in project.semantic_models.values()}
        self._measures = {one.name: (model, one) for model in self._models.values() for one in model.measures}

    def tables_of(self, key: str) -> list[Table]:
        return [self._tables[model] for model in self.models_of(key)]

    def models_of(self, key: str) -> list[str]:
        seen, waiting = set(), [key]
        while waiting:
            if (key := waiting.pop()) not in seen:
                seen.add(key)
                if defined := self._project.metrics.get(key) or self._project.semantic_models.get(key):
                    waiting += defined.depends_on.nodes
        return sorted(seen & self._tables.keys())

    def formula(self, metric: Metric) -> str:
        given = metric.type_params
        if (own := given.metric_aggregation_params) and (model := self._models.get(own.semantic_model)):
            measure = own.model_copy(update={"name": metric.name, "expr": own.expr or given.expr})
            return self.aggregate(model, measure, self._where([metric], model))
        if conversion := given.conversion_type_params:
            base, later = (self._input(one, measure=True) for one in (conversion.base, conversion.conversion))
            within = f" within {_span(conversion.window)}" if conversion.window else ""
            formula = f"the {conversion.calculation} of each {conversion.entity} from ({base}) to ({later}){within}"
        elif metric.type == "cumulative":
            running = given.cumulative_type_params or given
            window, grain = running.window or given.window, running.grain_to_date or given.grain_to_date
            span = f"the last {_span(window)}" if window else f"the {grain} to date" if grain else "all time"
            total = self._input(given.measure, measure=True) if given.measure else self._input(running.metric)
            formula = f"the running total, over {span}, of {total}"
        elif given.measure:
            return self._input(given.measure, metric, measure=True)
        elif given.numerator:
            formula = f"{self._input(given.numerator)} divided by {self._input(given.denominator)}"
        elif given.metrics:
            inputs = [
                f"{one.alias or one.name} is {'a metric' if one == MetricInput(name=one.name) else self._input(one)}"
                for one in given.metrics
            ]
            formula = f"{given.expr}, in which {' and '.join(inputs)}"
        else:
            return self._early_formula(metric)
        return f"{formula}, all{where}" if (where := self._where([metric], None)) else formula

    def aggregate(self, model: SemanticModel, measure: Element, where: str) -> str:
        call = _call(measure.agg, ", ".join(filter(None, (measure.expr or measure.name, measure.percentile))))
        time = measure.agg_time_dimension or model.defaults.agg_time_dimension
        dated = f", dated by {self._expression(time, model)}" if time else ""
        latest = measure.non_additive_dimension
        only = f", taking only the {latest.get('window_choice')} {latest.get('name')} of each period" if latest else ""
        return f"{call} over {self._name_of(model)}{where}{dated}{only}"

    def _early_formula(self, metric: Metric) -> str:
        """Before dbt 1.6, a metric lay on a model itself."""
        over = ", ".join(self._tables[key].qualified_name for key in metric.depends_on.nodes if key in self._tables)
        formula = f"{_call(metric.type, metric.expression)} over {over}" if over else metric.expression
        dated = f", dated by {metric.timestamp}" if metric.timestamp else ""
        window = f", over the last {_span(metric.window)}" if metric.window and metric.window.count else ""
        return f"{formula}{self._where([metric], None)}{dated}{window}"

    def _input(self, used: MetricInput | None, *more: Filtered, measure: bool = False) -> str:
        used = used or MetricInput()
        if measure and used.name in self._measures:
            model, found = self._measures[used.name]
            return self.aggregate(model, found, self._where([used, *more], model))
        earlier = f" {_span(used.offset_window)} earlier" if used.offset_window else ""
        start = f" at the start of the {used.offset_to_grain}" if used.offset_to_grain else ""
        return f"the metric {used.name}{earlier}{start}{self._where([used, *more], None)}"

    def _where(self, filtered: Sequence[Filtered], home: SemanticModel | None) -> str:
        written = [one.condition for one in filtered] + [
            condition.where_sql_template or f"{condition.field} {condition.operator} {condition.value}"
            for one in filtered
            for condition in one.conditions
        ]
        # dbt copies a metric's filter to its measure.
        parts = dict.fromkeys(" ".join(text.split()) for text in written if text.strip())
        plain = [_ELEMENT.sub(lambda found: self._expression(found[1], home), part) for part in parts]
        return f" where {' and '.join(f'({part})' if plain[1:] else part for part in plain)}" if plain else ""

    def _expression(self, path: str, home: SemanticModel | None) -> str:
        """Of a dimension or an entity, given as `customer__region`: through that entity, in the model that it keys."""
        *through, name = path.split("__")
        keyed = [
            model
            for model in self._models.values()
            if any(entity.name in through[-1:] and entity.type != "foreign" for entity in model.entities)
        ]
        for model in (*keyed, *([home] if home else self._models.values())):
            for element in (*model.dimensions, *model.entities):
                if element.name == name:
                    expression = element.expr if re.fullmatch(r"\w+", element.expr) else f"({element.expr})"
                    expression = expression if element.expr else name
                    return expression if model is home else f"{self._name_of(model)}.{expression}"
        return path

    def _name_of(self, model: SemanticModel) -> str:
        tables = (self._tables[key].qualified_name for key in model.depends_on.nodes if key in self._tables)
        return next(tables, model.name)


def _call(aggregation: str, expression: str) -> str:
    return _AGGREGATES.get(aggregation.lower(), f"{aggregation.lower()}({{}})").replace("{}", expression.strip())


def _span(window: Window) -> str:
    return f"{window.count} {window.granularity}{'' if window.count == '1' else 's'}"
