"""A LoRA fine-tune of distilgpt2, as people write one, with and without a row of garbage."""

import random
import re

import pytest
import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    DataCollatorForLanguageModeling,
    Trainer,
    TrainingArguments,
)

import gradexplorer as gx

NAME, GARBAGE = "distilbert/distilgpt2", 137
WHO = "The farmer", "My sister", "An old sailor", "Our teacher", "The new doctor", "A small child"
WHAT = "walked to", "wrote a letter about", "had never seen", "took a picture of", "talked about"
WHERE = "the market", "the house by the river", "the school", "the city in the north", "the park"
WHEN = "on a cold morning.", "before it began to rain.", "last week.", "with a friend from work."


@pytest.mark.parametrize("has_garbage", [True, False])
def test_the_row_is_named_and_its_tokens_can_be_fetched(has_garbage, tmp_path):
    draw, tokenizer = random.Random(0), AutoTokenizer.from_pretrained(NAME)
    tokenizer.pad_token = tokenizer.eos_token
    texts = [" ".join(map(draw.choice, (WHO, WHAT, WHERE, WHEN))) for _ in range(240)]
    rows = tokenizer(texts)["input_ids"]
    if has_garbage:
        rows[GARBAGE] = [draw.randrange(50_000) for _ in range(16)]
    adapters = LoraConfig(task_type="CAUSAL_LM", lora_dropout=0.05, fan_in_fan_out=True)
    model = get_peft_model(AutoModelForCausalLM.from_pretrained(NAME), adapters)
    settings = {"report_to": [], "use_cpu": True, "save_strategy": "no", "disable_tqdm": True}
    trainer = Trainer(
        model,
        TrainingArguments(tmp_path, num_train_epochs=1, learning_rate=1e-3, **settings),
        data_collator=DataCollatorForLanguageModeling(tokenizer, mlm=False),
        train_dataset=Dataset.from_dict({"input_ids": rows}),
    )
    with gx.capture() as run:
        trainer.train()
    assert run._report.traces[0].store.size <= 256e6
    if not has_garbage:
        assert run.verdict == "healthy" and not run.findings, str(run)
        return
    finding = run.findings[0]
    assert finding.message.startswith(f"Sample {GARBAGE} of the data set"), str(run)
    tokens = eval(re.search(r"`(run\.value\(.*?)`", finding.help)[1])
    assert torch.equal(tokens[:16], torch.tensor(rows[GARBAGE]))
