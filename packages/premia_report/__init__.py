"""HTML pages that open offline.

`study`, `classification` and `clusters` say what is on each page. The modules beside them lay out any page, and
`paper` writes the same blocks as LaTeX. Nothing is imported here, since the charts take a second to load.
"""
