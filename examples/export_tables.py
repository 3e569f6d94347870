"""Write benign.csv and malignant.csv from the breast cancer data that scikit-learn bundles."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer

data = load_breast_cancer()
for label, name in enumerate(data.target_names):
    rows = data.data[data.target == label, :10]
    np.savetxt(
        Path(__file__).with_name(f"{name}.csv"),
        rows,
        "%g",
        ",",
        header=",".join(data.feature_names[:10]),
        comments="",
    )
