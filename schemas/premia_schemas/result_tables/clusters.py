"""The tables of a study's clusters of stocks."""

from premia_schemas.result_tables.schema import (
    COUNT,
    FIGURE,
    FLAG,
    INDUSTRY,
    MONTH,
    SHARE,
    STOCK,
    TEXT,
    TableSchema,
    each,
    figure,
    one_of,
)

# What a study calls the tables of a clustering, and their columns.
CLUSTER_TABLES = {
    "members": "clusters",
    "summary": "cluster_summary",
    "profiles": "cluster_profiles",
    "cross": "cluster_industries",
    "gap": "cluster_gap",
    "maps": "cluster_maps",
}
CLUSTER_COLUMNS = {"name": "stock", "label": "industry", "label_share": "industry_share", "rows": "stocks"}


_SPACE = {"space": one_of("characteristics", "shap")}
_CLUSTER = _SPACE | {"cluster": COUNT}
STOCK_CLUSTER_TABLES = (
    TableSchema(
        "clusters",
        "Each stock's cluster",
        _SPACE | MONTH | STOCK,
        {"cluster": COUNT, "distance": figure(0), "industry": INDUSTRY, "forecast": FIGURE},
        notes="Clusters are numbered from 1, the largest first. `distance` is to the cluster's centre.",
    ),
    TableSchema(
        "cluster_summary",
        "Clusters",
        _CLUSTER,
        {"stocks": COUNT, "share": SHARE, "examples": TEXT, "industry": INDUSTRY}
        | {"industry_share": SHARE, "forecast": FIGURE},
        notes="`examples` are the five stocks nearest the centre, `industry` is the commonest, and `forecast` is the "
        "mean.",
    ),
    TableSchema(
        "cluster_profiles",
        "Cluster profiles",
        _CLUSTER | {"variable": TEXT},
        each(FIGURE, "mean", "standing"),
        notes="`mean` is a rank from −1 to 1, or a SHAP value. `standing` is that less the mean of all rows, in units "
        "of the variables' root mean variance.",
    ),
    TableSchema("cluster_industries", "Clusters by industry", _CLUSTER | {"industry": INDUSTRY}, {"stocks": COUNT}),
    TableSchema(
        "cluster_gap",
        "The gap statistic",
        _SPACE | {"k": COUNT},
        each(FIGURE, "log_w", "gap", "s") | {"chosen": FLAG},
        notes="W is the sum of squared distances to the centres, from the best of 4 starts. `gap` is the mean of log "
        "W over 10 uniform reference sets, less the data's `log_w`, and `s` is their standard deviation times "
        "√1.1.",
    ),
    TableSchema("cluster_maps", "Maps of the stocks", _SPACE | {"map": TEXT} | STOCK, each(FIGURE, "x", "y")),
)
