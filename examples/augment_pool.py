"""The building block: new labelled rows from an unlabelled pool."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from ofal_sklearn import VAE, MCDropoutClassifier, OFALAugmenter

X, y = load_digits(return_X_y=True)
X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=0)
X_labelled, X_pool, y_labelled, _ = train_test_split(
    X, y, train_size=80, stratify=y, random_state=0
)

classifier = MCDropoutClassifier(random_state=0).fit(X_labelled, y_labelled)
print(f"80 labels: {classifier.score(X_test, y_test):.1%}")

augmenter = OFALAugmenter(vae=VAE(latent_dim=10), estimator=classifier, random_state=0)
new = augmenter.fit_transform(X_pool)
print(new)

X_new, y_new = new
classifier.fit(np.concatenate([X_labelled, X_new]), np.concatenate([y_labelled, y_new]))
print(f"with {len(y_new)} new rows: {classifier.score(X_test, y_test):.1%}")
