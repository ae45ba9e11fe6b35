"""A sentence encoder with random weights that reads 16 tokens, for tests with no network."""

import string

import torch
from transformers import BertConfig, BertModel, BertTokenizer

WORDS = "my card is lost late refund please thanks great where the parcel".split()  # noqa: SIM905


def save_tiny_text_model(folder, seed=0):
    pieces = [prefix + c for prefix in ("", "##") for c in string.ascii_lowercase + string.digits]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *pieces]
    folder.mkdir(exist_ok=True)
    (folder / "vocab.txt").write_text("\n".join(tokens))
    BertTokenizer(str(folder / "vocab.txt"), model_max_length=16).save_pretrained(folder)
    config = BertConfig(
        vocab_size=len(tokens),
        hidden_size=24,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
        max_position_embeddings=16,
    )
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        BertModel(config).save_pretrained(folder)
    return folder
