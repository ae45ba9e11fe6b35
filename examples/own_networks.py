"""Your own torch VAE, your own trained classifier and a stock torchvision network in the walk.

All three are trained or built here in plain torch, on digits scaled as you choose. None is changed.
"""

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.nn import functional
from torchvision.models import resnet18

from ofal_sklearn import OFALAugmenter, OFALClassifier


class MyVAE(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 2 * 8))
        self.up = nn.Sequential(nn.Linear(8, 128), nn.ReLU(), nn.Linear(128, 64))

    def encode(self, x):
        mean, log_variance = self.down(x).chunk(2, dim=1)
        return mean, log_variance

    def decode(self, z):
        return self.up(z)


def train(module, loss_of_batch, n_rows, n_steps):
    optimizer = torch.optim.AdamW(module.parameters(), 3e-3)
    for _ in range(n_steps):
        optimizer.zero_grad()
        loss_of_batch(torch.randint(n_rows, (50,))).backward()
        optimizer.step()
    return module.eval()


def train_classifier(module, X, y, n_steps):
    return train(module, lambda at: functional.cross_entropy(module(X[at]), y[at]), len(y), n_steps)


def train_vae(vae, X):
    def loss(at):
        mean, log_variance = vae.encode(X[at])
        drawn = mean + torch.randn_like(mean) * (log_variance / 2).exp()
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum() / 2
        return 5 * (vae.decode(drawn) - X[at]).square().sum() + divergence

    return train(vae, loss, len(X), 600)


def report(name, new, truth):
    right = np.mean(new.y == truth.numpy()[new.seed_index])
    print(f"{name}: {new.is_generated.sum()} rows generated, {right:.0%} of labels right")


torch.manual_seed(0)
digits = load_digits()
X, y = torch.tensor(digits.data / 8 - 1).float(), torch.tensor(digits.target)  # from -1 to 1
n_labels, n_rows = 150, 1400
pool = slice(n_labels, n_rows)

mlp = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Dropout(0.3), nn.Linear(128, 10))
train_classifier(mlp, X[:n_labels], y[:n_labels], 300)

# A trained VAE is used as it is. Of an untrained one, a copy is trained on the pool.
for name, vae in [("trained VAE", train_vae(MyVAE(), X[pool])), ("untrained VAE", MyVAE())]:
    new = OFALAugmenter(vae=vae, estimator=mlp, random_state=0).fit_transform(X[pool])
    report(name, new, y[pool])

# With no dropout there is no BALD, so the walk climbs the entropy.
images = X.view(-1, 1, 8, 8).repeat(1, 3, 1, 1)
stock = train_classifier(resnet18(num_classes=10), images[:n_labels], y[:n_labels], 50)
new = OFALAugmenter(estimator=stock, n_per_class=5, random_state=0).fit_transform(images[pool])
report("torchvision network", new, y[pool])

# The whole method, going on from a copy of the trained network.
partial = np.where(np.arange(n_rows) < n_labels, y[:n_rows], -1)
model = OFALClassifier(mlp, OFALAugmenter(vae=MyVAE()), random_state=0).fit(X[:n_rows], partial)
before = (mlp(X[n_rows:]).argmax(1) == y[n_rows:]).float().mean()
print(f"accuracy: {before:.1%} before, {model.score(X[n_rows:], y[n_rows:]):.1%} after")
