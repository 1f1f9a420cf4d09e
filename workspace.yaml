# `dagster dev` shows the demo study, or the one in the folder named by PREMIA_STUDY.
load_from:
  - python_module:
      module_name: premia.definitions
      location_name: premia
