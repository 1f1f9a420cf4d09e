"""The options of a model that the user brought."""

from typing import Literal

from premia_schemas.section import Section


class OwnOptions(Section):
    """A model of your own."""

    own: Literal["file", "estimator"]
    """Marks a model of your own, whose forecasts are in own_models/. `premia remove-model` takes it out."""
    ensembles: bool = False
    """Whether it is a member of the study's ensembles."""
    fill_missing: bool = False
    """Whether rows that its file lacks get the constant's forecast. If not, it is left out while it lacks any."""
