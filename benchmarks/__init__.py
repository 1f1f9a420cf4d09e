"""premia beside the usual workflow, measured in one run. See docs/performance.md."""
