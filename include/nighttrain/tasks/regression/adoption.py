"""Reading a regression model that was made elsewhere."""

import numpy as np

from nighttrain.errors import SpecError
from nighttrain.tasks.base.adoption import Adoption
from nighttrain.tasks.base.outputs import Outputs
from nighttrain.tasks.regression.task import PREDICTION, Regression


class RegressionAdoption(Adoption[Regression]):
    def interpret(self, task: Regression, raw: np.ndarray, logits: bool) -> Outputs:
        if raw.shape[1] != 1:
            raise SpecError(f"The model gives {raw.shape[1]} values for each row, and regression needs one.")
        return {PREDICTION: raw[:, 0]}
