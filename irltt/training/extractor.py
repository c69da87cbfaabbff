"""Fine-tune the question-answering model of the reward `reconstruction` on a data set's own texts (appendix A.3)."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from transformers import DataCollatorWithPadding, PrinterCallback, ProgressCallback, Trainer, TrainingArguments

from irltt.errors import InputError
from irltt.faithfulness.matching import find_value
from irltt.rewards.reconstruction import Reconstruction, answer_overlap
from irltt.runtime.progress import Progress
from irltt.tables.example import Example


def _answerable(reader: Reconstruction, examples: Sequence[Example]) -> Iterator[tuple[str, str, list[str], Any]]:
    """Each question on each reference that has one of its values: with those values, and where the first one is."""
    for example in examples:
        for question, values in reader.ask(example.table).items():
            for text in example.references:
                if spans := [span for value in values for span in find_value(value, text)]:
                    yield question, text, values, min(spans)


def accuracy(reader: Reconstruction, examples: Sequence[Example]) -> dict[str, float]:
    """`overlap` is the reward's own score, and `accuracy` the share of answers that get all of it."""
    if not (cases := list(_answerable(reader, examples))):
        raise InputError("no description mentions a value of the slots that are asked about; check slots")
    answers = reader.answer((question, text) for question, text, _, _ in cases)
    scores = [max(answer_overlap(answers[q, text], value) for value in values) for q, text, values, _ in cases]
    return {"questions": len(cases), "accuracy": fmean(score == 1 for score in scores), "overlap": fmean(scores)}


def labelled_windows(reader: Reconstruction, examples: Sequence[Example]) -> list[dict[str, Any]]:
    """The model's inputs with the answer's first and last token, for each window that holds the whole answer."""
    rows = []
    for question, text, _, (start, end) in _answerable(reader, examples):
        windows = reader.windows([question], [text])
        del windows["overflow_to_sample_mapping"]
        for number, window in enumerate(windows.encodings):
            first, last = window.char_to_token(start, 1), window.char_to_token(end - 1, 1)
            if first is not None and last is not None:
                inputs = {name: column[number] for name, column in windows.items()}
                rows.append(inputs | {"start_positions": first, "end_positions": last})
    return rows


def fine_tune(
    reader: Reconstruction, examples: Sequence[Example], args: TrainingArguments, checkpoint: str | None
) -> None:
    if not (rows := labelled_windows(reader, examples)):
        raise InputError("no training description mentions a value of the slots that are asked about; check slots")
    model, tokenizer = reader.model, reader.tokenizer
    collator = DataCollatorWithPadding(tokenizer)
    trainer = Trainer(model, args, data_collator=collator, train_dataset=rows, processing_class=tokenizer)
    trainer.remove_callback(ProgressCallback)
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(Progress("extractor"))
    trainer.train(checkpoint)
    model.eval()
    if args.should_save:  # not `save_model`, whose `training_args.bin` would hold a token
        model.save_pretrained(args.output_dir)
        tokenizer.save_pretrained(args.output_dir)
