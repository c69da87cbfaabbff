"""Fine-tune a model that scores texts, with Transformers' own `Trainer`."""

from typing import Any

from transformers import DataCollatorWithPadding, PrinterCallback, ProgressCallback, Trainer, TrainingArguments

from irltt.pretrained.scoring_model import ScoringModel
from irltt.runtime.progress import Progress


def train_on_rows(
    scorer: ScoringModel,
    rows: list[dict[str, Any]],
    args: TrainingArguments,
    checkpoint: str | None,
    label: str,
    **options: Any,
) -> None:
    """Train on `rows` of model inputs with their labels, and save the model. `options` go to `Trainer`."""
    model, tokenizer = scorer.model, scorer.tokenizer
    collator = DataCollatorWithPadding(tokenizer)
    trainer = Trainer(model, args, data_collator=collator, train_dataset=rows, processing_class=tokenizer, **options)
    trainer.remove_callback(ProgressCallback)
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(Progress(label))
    trainer.train(checkpoint)
    model.eval()
    if args.should_save:  # not `save_model`, whose `training_args.bin` would hold a token
        model.save_pretrained(args.output_dir)
        tokenizer.save_pretrained(args.output_dir)
