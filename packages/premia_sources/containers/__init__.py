"""File formats. Each gives a `Table` of named columns, and knows nothing of finance."""
