"""The IQP flow at the paper's larger size, on flows that it was not tuned on.

Give the paths of any field files to add them.
"""

import sys
from pathlib import Path

from bornbench.experiments.turbulence import Turbulence
from bornbench.fields.files import FieldFile
from bornbench.fields.kolmogorov import Kolmogorov
from bornbench.generators.iqp import Iqp

BUDGET = 63_504
SETTINGS = [
    {"flow_seed": 2},
    {"flow_seed": 7, "wavenumber": 2},
    {"flow_seed": 8, "wavenumber": 6},
    {"flow_seed": 4, "viscosity": 5e-4, "drag": 0.05, "dt": 0.004},
    {"flow_seed": 5, "viscosity": 0.01},
    {"flow_seed": 6, "steps_per_frame": 2},
]


def main() -> None:
    flows = {str(keys): Kolmogorov(**keys) for keys in SETTINGS}
    flows |= {path: FieldFile(path=Path(path)) for path in sys.argv[1:]}
    for name, data in flows.items():
        result = Turbulence(data=data, model=Iqp(budget=BUDGET)).run()
        spectrum = result.metrics["spectrum_error"]
        print(f"{name}: {result.notes[-1]} spectrum_error {spectrum:.2f}", flush=True)


if __name__ == "__main__":
    main()
