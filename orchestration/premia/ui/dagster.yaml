telemetry:
  enabled: false
nux:
  enabled: false
# No limit: runs take turns under the study's lock, which a killed run cannot keep, as it would a queue's slot.
run_queue:
  max_concurrent_runs: -1
  dequeue_interval_seconds: 1
# Capturing output starts four processes for each run.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
