"""The model as MLflow stores it: this file and a bundle, so nothing is pickled."""

from typing import Any

import mlflow
import pandas as pd

import protpair


class BundleModel(mlflow.pyfunc.PythonModel):
    def load_context(self, context: Any) -> None:
        self.predictor = protpair.load(context.artifacts["bundle"])

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        return self.predictor.predict_inline(model_input)


mlflow.models.set_model(BundleModel())
