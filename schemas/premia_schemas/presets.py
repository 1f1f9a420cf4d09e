"""Named starting points. Each lists only where it differs from the settings' own defaults."""

from collections.abc import Mapping
from typing import Any

from premia_schemas.registry import CHARACTERISTICS, THESIS_CHARACTERISTICS

_THESIS_MODELS = ("mean", "pls", "pcr", "rf", "xgb", "nn1", "nn2")
_QUICK_NETWORK = {"trials": 4, "epochs": 20, "units": (5, 32), "rate": (1e-3, 1e-2)}
_GKX_NETWORKS = ("nn1", "nn2", "nn3", "nn4", "nn5")
_GKX_NETWORK = {"search": "grid", "seeds": 10, "epochs": 100, "rate": (1e-3, 1e-2)}

PRESETS: dict[str, dict[str, Any]] = {
    "default": {
        "models": ("mean", "pls", "lasso", "mix"),
        "fitting": {"refit": True, "target": "demeaned"},
    },
    "quick": {
        "models": _THESIS_MODELS,
        "model": {
            "rf": {"trees": 50, "features_per_split": (5, 20)},
            "xgb": {"trials": 5, "trees": 200},
            "nn1": _QUICK_NETWORK,
            "nn2": _QUICK_NETWORK,
        },
    },
    "thesis": {
        "models": _THESIS_MODELS,
        "features": {
            "characteristics": THESIS_CHARACTERISTICS,
            "scaling": "minmax",
            "earnings_lag": 0,
            "dividends_lag": 0,
        },
        "evaluation": {"compounded": True},
        # The thesis's gamma of 1-9 and alpha of 40-180, at its σ of 0.17 and 1.5 million rows.
        "model": {"xgb": {"gamma": (35.0, 311.0), "alpha": (0.19, 0.86)}},
    },
    "gkx": {
        "models": ("mean", "ols_h", "ols3_h", "pls", "pcr", "enet_h", "glm_h", "rf", "gbrt_h", *_GKX_NETWORKS),
        "features": {"characteristics": tuple(sorted(CHARACTERISTICS)), "earnings_lag": 0, "dividends_lag": 0},
        "fitting": {"industry_dummies": True},
        "model": {"rf": {"trees": 300, "features_per_split": (3, 5, 10, 20, 30, 50)}}
        | dict.fromkeys(_GKX_NETWORKS, _GKX_NETWORK),
    },
}

# Options that came after a preset's release. Only a new study gets them: a stored study.toml lacks these keys, and
# would go stale if its preset supplied them.
FOR_NEW_STUDIES: dict[str, dict[str, Any]] = {
    "thesis": {
        "model": {
            "rf": {"search": "tpe"},
            "xgb": {"least_trees": 1000},
            "nn1": {"normalise_inputs": True},
            "nn2": {"normalise_inputs": True},
        },
    },
}


def overlay(base: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    """`top` laid over `base`, section by section."""
    merged = dict(base)
    for key, value in top.items():
        below = merged.get(key)
        both_sections = isinstance(value, Mapping) and isinstance(below, Mapping)
        merged[key] = overlay(merged[key], value) if both_sections else value
    return merged
