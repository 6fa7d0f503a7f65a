"""Inside a training framework: the same weights, no false alarm, and faults found at their line."""

import inspect

import lightning
import pytest
import torch
import transformers
from torch import nn
from torch.utils.data import DataLoader

import gradexplorer as gx
from tests.invisible.harness import alarms, bits

VOCABULARY, WIDTH = 20, 16


class Adapter(nn.Module):
    """The user's own part of the model."""

    def __init__(self, fault):
        super().__init__()
        self.fault = fault
        self.mix = nn.Linear(WIDTH, WIDTH)

    def forward(self, hidden):
        if self.fault == "graph-cut":
            return self.mix(hidden.detach())
        if self.fault == "non-finite-backward":
            return self.mix((hidden - hidden.amin()).sqrt())
        return self.mix(hidden)


FAULTS = {"graph-cut": ".detach()", "non-finite-backward": ".sqrt()"}


class LanguageModel(nn.Module):
    def __init__(self, fault):
        super().__init__()
        config = transformers.GPT2Config(
            vocab_size=VOCABULARY, n_embd=WIDTH, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0
        )
        self.body = transformers.GPT2Model(config)
        self.adapter = Adapter(fault)
        self.head = nn.Linear(WIDTH, VOCABULARY)

    def forward(self, input_ids, labels):
        hidden = self.body(input_ids, use_cache=False).last_hidden_state
        logits = self.head(self.adapter(hidden))
        return {"loss": nn.functional.cross_entropy(logits.flatten(0, 1), labels.flatten())}


def examples():
    rows = torch.randint(VOCABULARY, (12, 6))
    return [{"input_ids": row, "labels": row.roll(-1)} for row in rows]


def with_hugging_face(folder, fault=None, epochs=1):
    torch.manual_seed(0)
    model, data = LanguageModel(fault), examples()
    arguments = transformers.TrainingArguments(
        output_dir=str(folder),
        num_train_epochs=epochs,
        per_device_train_batch_size=2,
        gradient_accumulation_steps=2,
        warmup_steps=1,
        logging_steps=1,
        eval_strategy="epoch",
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
        use_cpu=True,
    )
    transformers.Trainer(model, arguments, train_dataset=data, eval_dataset=data[:2]).train()
    return model


class Task(lightning.LightningModule):
    def __init__(self, fault):
        super().__init__()
        self.model = LanguageModel(fault)

    def training_step(self, batch):
        loss = self.model(**batch)["loss"]
        self.log("loss", loss, on_epoch=True)
        return loss

    def validation_step(self, batch):
        self.log("validation_loss", self.model(**batch)["loss"])

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())


def with_lightning(folder, fault=None, epochs=1):
    torch.manual_seed(0)
    task, data = Task(fault), examples()
    trainer = lightning.Trainer(
        default_root_dir=folder,
        max_epochs=epochs,
        accumulate_grad_batches=2,
        gradient_clip_val=1.0,
        accelerator="cpu",
        logger=False,
        enable_progress_bar=False,
    )
    trainer.fit(task, DataLoader(data, batch_size=2), DataLoader(data[:2], batch_size=2))
    return task


pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize("train", [with_hugging_face, with_lightning]),
    # Lightning's advice on workers and checkpoint folders.
    pytest.mark.filterwarnings("ignore:::lightning"),
]


def test_a_sampled_run_is_unchanged_and_counts_every_backward_call(train, tmp_path):
    plain = train(tmp_path, epochs=7)
    with gx.capture(every=4) as run:
        sampled = train(tmp_path, epochs=7)
    assert bits(sampled) == bits(plain)
    assert not alarms(run), run
    rows = run.parameters[run.parameters.grad_norm > 0]
    assert set(zip(rows.step, rows.optimizer_step, strict=True)) >= {
        (2 * own + half, own) for own in (16, 20) for half in (0, 1)
    }
    assert run._report.traces[0].taped >= 14
    periods = run._report.traces[0].history.periods
    assert [(period.first, period.loss > 0) for period in periods] == [(n, True) for n in range(42)]


def test_a_healthy_run_is_unchanged_and_quiet(train, tmp_path):
    plain = train(tmp_path)
    with gx.capture() as run:
        recorded = train(tmp_path)
    assert bits(recorded) == bits(plain)
    assert not alarms(run), run
    assert run.nodes["module"].str.endswith("body.h.1.attn.c_attn").any()


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_the_users_model_is_located(train, fault, tmp_path):
    with gx.capture() as run:
        train(tmp_path, fault)
    lines, first = inspect.getsourcelines(Adapter.forward)
    (culprit,) = [number for number, line in enumerate(lines, first) if FAULTS[fault] in line]
    (finding,) = alarms(run)
    assert finding.kind == fault
    assert (finding.location.filename, finding.location.lineno) == (__file__, culprit)
