"""What Dagster loads: the study in the folder named by PREMIA_STUDY, or else the demo."""

import os
from pathlib import Path

from premia.assets.graph import study_definitions
from premia.demo import demo_study
from premia.running import find_the_years

_folder = Path(os.environ.get("PREMIA_STUDY") or demo_study(Path("premia-demo")).folder).resolve()
find_the_years(_folder)

definitions = study_definitions(_folder)
