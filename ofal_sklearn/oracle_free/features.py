"""Provisional"""


def plain_features(encoded):
    return encoded.flatten(1)
