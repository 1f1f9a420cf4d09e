# For `dagster dev` in this folder. Each study has its own copy of these settings.
telemetry:
  enabled: false
nux:
  enabled: false
