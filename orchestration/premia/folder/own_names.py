"""What a user's own model may be called. The name becomes a file's, a column's and a Dagster asset's."""

import keyword
import re
from collections.abc import Collection

from premia_models.registry import ENSEMBLES, MODELS
from premia_schemas.errors import SettingsError

_COLUMNS = (
    "stock", "month", "year", "excess_return", "market_cap", "industry", "exchange", "model", "forecast", "rank",
    "decile", "weight", "group", "position", "index", "name", "value", "all", "top", "bottom", "oracle",
    "test_year",
)  # fmt: skip
_DAGSTERS = (
    "context", "conf", "config", "meta", "arg_dict", "dict", "input_arg_dict", "output_arg_dict", "int", "str",
    "float", "bool", "input", "output", "type", "update", "workspace",
)  # fmt: skip
_ASSETS_AND_DEVICES = re.compile(r"raw_\w+|macro_state|con|prn|aux|nul|com\d|lpt\d")


def check_own_name(name: str, assets: Collection[str] = ()) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,31}", name):
        raise SettingsError(
            f"{name!r} cannot name a model. Use up to 32 lower-case letters, digits and _, beginning with a letter."
        )
    is_taken = name in (*MODELS, *ENSEMBLES, *assets, *_COLUMNS, *_DAGSTERS, *keyword.kwlist)
    if is_taken or _ASSETS_AND_DEVICES.fullmatch(name):
        raise SettingsError(f"The name {name} has another use in a study. Choose another, such as my_{name}.")
