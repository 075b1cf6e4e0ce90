"""A real transformer, small enough to build in a test. It writes a few random digits and then stops."""

import torch
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers
from transformers import (
    AutoConfig,
    AutoModelForImageTextToText,
    AutoProcessor,
    LlamaConfig,
    LlamaForCausalLM,
    PreTrainedTokenizerFast,
)

CONTEXT = 96


def save_tiny_model(folder, seed=0, words="12 "):
    vocabulary = {token: number for number, token in enumerate(["<pad>", "<end>", "?", *words])}
    tokens = Tokenizer(models.WordLevel(vocabulary, unk_token="?"))
    tokens.pre_tokenizer = pre_tokenizers.Split(Regex(r"[\s\S]"), "isolated")
    tokens.decoder = decoders.Fuse()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=tokens, pad_token="<pad>", eos_token="<end>")
    tokenizer.chat_template = "{% for message in messages %}{{ message.content }}<end>{% endfor %}{{ lead }}"
    torch.manual_seed(seed)
    config = LlamaConfig(
        vocab_size=len(vocabulary),
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=CONTEXT,
        initializer_range=0.15,
        bos_token_id=None,
        pad_token_id=0,
        eos_token_id=1,
    )
    LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def save_tiny_vision_model(folder):
    """Save SmolVLM's architecture and processor with next to no weights, and tiles of 64 pixels."""
    name = "HuggingFaceTB/SmolVLM-256M-Instruct"
    config, small = AutoConfig.from_pretrained(name), {"hidden_size": 16, "intermediate_size": 32}
    small |= {"num_hidden_layers": 1, "num_attention_heads": 2, "initializer_range": 0.5}
    config.text_config.update(small | {"num_key_value_heads": 2, "head_dim": 8})
    config.vision_config.update(small | {"image_size": 64})
    torch.manual_seed(0)
    AutoModelForImageTextToText.from_config(config, dtype="float32").save_pretrained(folder)
    sizes = {"size": {"longest_edge": 128}, "max_image_size": {"longest_edge": 64}, "image_seq_len": 1}
    AutoProcessor.from_pretrained(name, **sizes).save_pretrained(folder)
    return str(folder)
