"""What a study calls the tables of a clustering, and their columns."""

STUDY_TABLES = {
    "members": "clusters",
    "summary": "cluster_summary",
    "profiles": "cluster_profiles",
    "cross": "cluster_industries",
    "gap": "cluster_gap",
    "maps": "cluster_maps",
}
STUDY_COLUMNS = {"name": "stock", "label": "industry", "label_share": "industry_share", "rows": "stocks"}
