"""The parts of a dbt manifest that define metrics: dbt 1.3's, MetricFlow's, and those of dbt 1.12 and Fusion."""

from typing import Annotated, Any

from pydantic import AliasChoices, AliasPath, BaseModel, BeforeValidator, Field, model_validator

Text = Annotated[str, BeforeValidator(lambda given: "" if given is None else str(given))]  # it may be a bare number


class Part(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, given: Any) -> Any:
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given


class Dependencies(Part):
    nodes: list[str] = []


class Condition(Part):
    where_sql_template: str = ""
    field: str = ""
    operator: str = ""
    value: Text = ""


class Filtered(Part):
    conditions: list[Condition] = Field(
        [], validation_alias=AliasChoices(AliasPath("filter", "where_filters"), "filters")
    )
    condition: str = Field("", validation_alias=AliasPath("filter", "where_sql_template"))


class Window(Part):
    count: Text = ""
    granularity: str = Field("", validation_alias=AliasChoices("granularity", "period"))


class Input(Filtered):
    """A measure or a metric, as another metric uses it."""

    name: str = ""
    alias: str = ""
    offset_window: Window | None = None
    offset_to_grain: str = ""


class Element(Part):
    """An entity, a dimension or a measure."""

    name: str = ""
    label: str = ""
    description: str = ""
    type: str = ""
    expr: Text = ""
    agg: str = ""
    percentile: Text = Field("", validation_alias=AliasPath("agg_params", "percentile"))
    agg_time_dimension: str = ""
    non_additive_dimension: dict[str, Any] = {}
    semantic_model: str = ""


class Parameters(Part):
    expr: Text = ""
    measure: Input | None = None
    metric: Input | None = None
    metrics: list[Input] = []
    numerator: Input | None = None
    denominator: Input | None = None
    window: Window | None = None
    grain_to_date: str = ""
    metric_aggregation_params: Element | None = None
    cumulative_type_params: "Parameters | None" = None
    conversion_type_params: "Parameters | None" = None
    base: Input | None = Field(None, validation_alias=AliasChoices("base_measure", "base_metric"))
    conversion: Input | None = Field(None, validation_alias=AliasChoices("conversion_measure", "conversion_metric"))
    entity: str = ""
    calculation: str = "conversion_rate"


class Metric(Filtered):
    name: str
    label: str = ""
    description: str = ""
    type: str = Field("", validation_alias=AliasChoices("calculation_method", "type"))
    type_params: Parameters = Parameters()
    expression: Text = ""
    timestamp: str = ""
    window: Window | None = None
    depends_on: Dependencies = Dependencies()


class SemanticModel(Part):
    name: str
    label: str = ""
    description: str = ""
    defaults: Element = Element()
    entities: list[Element] = []
    dimensions: list[Element] = []
    measures: list[Element] = []
    depends_on: Dependencies = Dependencies()
