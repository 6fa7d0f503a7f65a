"""LoRA with peft: train, save the adapter, resume. Mistake: from_pretrained without is_trainable."""
import tempfile

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import LlamaConfig, LlamaForCausalLM

KINDS = ("nothing-trainable",)
HELP = r"is_trainable=True.*overwrite the config's `inference_mode`"


def base():
    return LlamaForCausalLM(LlamaConfig(vocab_size=64, hidden_size=32, intermediate_size=64, num_hidden_layers=2, num_attention_heads=4))


def train(model, ids):
    model.train()
    opt = torch.optim.AdamW(model.parameters(), lr=1e-2)
    losses = []
    for _ in range(4):
        loss = model(input_ids=ids, labels=ids).loss
        loss.backward()
        opt.step()
        opt.zero_grad()
        losses.append(loss.item())
    return losses


def main(fixed):
    ids = torch.randint(0, 64, (4, 12))
    model = get_peft_model(base(), LoraConfig(r=4, task_type="CAUSAL_LM", lora_dropout=0.05))
    train(model, ids)
    with tempfile.TemporaryDirectory() as d:
        model.save_pretrained(d)
        model = PeftModel.from_pretrained(base(), d, is_trainable=fixed)  # culprit
    return train(model, ids)


def ok(losses):
    return losses[-1] < losses[0]
