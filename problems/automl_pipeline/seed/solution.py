import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


class Pipeline:
    def __init__(self, X: np.ndarray, y: np.ndarray) -> None:
        self.has_classes = y.dtype.kind == "i"
        learner = LogisticRegression(C=1.0, max_iter=500) if self.has_classes else Ridge(alpha=1.0)
        self.model = make_pipeline(SimpleImputer(), StandardScaler(), learner).fit(X, y)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return self.model.predict_proba(X) if self.has_classes else self.model.predict(X)
