"""Scaling of numeric columns that survives long tails, outliers and empty cells."""

import numpy as np
from sklearn.impute import SimpleImputer


class ColumnScaler:
    def __init__(self, numbers: np.ndarray) -> None:
        self.centre = np.zeros(numbers.shape[1])
        if numbers.shape[1]:
            self.centre = (
                SimpleImputer(strategy="median", keep_empty_features=True).fit(numbers).statistics_
            )
        filled = np.where(np.isnan(numbers), self.centre, numbers)
        self.unit = np.abs(filled - self.centre).mean(0)
        self.unit[self.unit == 0] = 1

    def transform(self, numbers: np.ndarray) -> np.ndarray:
        return np.arcsinh(np.nan_to_num((numbers - self.centre) / self.unit))

    def inverse_transform(self, scaled: np.ndarray) -> np.ndarray:
        return np.sinh(scaled.astype(float)) * self.unit + self.centre
