import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor


class Pipeline:
    def __init__(self, X: np.ndarray, y: np.ndarray) -> None:
        self.has_classes = y.dtype.kind == "i"
        forest = RandomForestClassifier if self.has_classes else RandomForestRegressor
        self.model = forest(random_state=0).fit(X, y)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return self.model.predict_proba(X) if self.has_classes else self.model.predict(X)
