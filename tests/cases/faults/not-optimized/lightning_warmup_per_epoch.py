"""A small GPT under Lightning does not learn: a warm-up meant for steps ticks per epoch, so lr is 0."""
import lightning as pl
import torch
from transformers import GPT2Config, GPT2LMHeadModel

KINDS = ("not-optimized",)


class LitGPT(pl.LightningModule):
    def __init__(self, fixed):
        super().__init__()
        self.fixed, self.seen = fixed, []
        config = GPT2Config(vocab_size=30, n_positions=8, n_embd=16, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0)
        self.net = GPT2LMHeadModel(config).train()

    def training_step(self, batch):
        loss = self.net(input_ids=batch, labels=batch).loss
        self.log("train_loss", loss, prog_bar=True)
        self.seen.append(loss.item())
        return loss

    def configure_optimizers(self):
        optimizer = torch.optim.AdamW(self.net.parameters(), lr=2e-2, weight_decay=0.1, betas=(0.9, 0.95))
        warmup = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(1.0, step / 5))  # culprit
        if self.fixed:
            return {"optimizer": optimizer, "lr_scheduler": {"scheduler": warmup, "interval": "step"}}
        return [optimizer], [warmup]  # culprit


def main(fixed):
    text = (torch.randint(0, 30, (96, 1)) + torch.arange(8)) % 30
    model = LitGPT(fixed)
    trainer = pl.Trainer(max_epochs=1, accelerator="cpu", gradient_clip_val=1.0, logger=False, enable_checkpointing=False, enable_progress_bar=False, enable_model_summary=False)
    trainer.fit(model, torch.utils.data.DataLoader(text, batch_size=4))
    return model.seen


def ok(seen):
    return seen[-1] < seen[0] - 0.4
