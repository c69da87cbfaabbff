# From tables alone to judged texts. See docs/your-data.md.
#   irltt train no_descriptions --data.train tables.jsonl
# The model words a few facts at a time, the judge chooses, and the model trains on what passed.
model: google/flan-t5-base  # with a GPU, add --model google/flan-t5-large
output_dir: runs/no_descriptions
data: {train: null}
describe: true
writer: auto  # none, unless you name one: the default writer is no better at this
student: few_descriptions  # what learns from a writer, for a large catalogue

seed: 0
prompt_format: >-
  Write a sentence that describes all this data:
  {% for subject, relation, values in triples %}{{ subject }}, {{ relation | upper | replace(" ", "_") }}, {{ values }}{{ "; " if not loop.last }}{% endfor %}
facts_per_part: 2
num_beams: 1
max_completion_length: 96

stages:
  mle:
    self_training: 100  # tables
    peft_config: {r: 8, lora_alpha: 16}
    merge_adapter: true
    per_device_train_batch_size: 8
    max_steps: 60
    lr_scheduler_type: linear
    warmup_steps: 4
    save_steps: 20
    save_total_limit: 1
    logging_steps: 10
    load_best_model_at_end: false
