# From a sheet in which 10 to 100 rows have a description, to judged texts for all the others. See docs/your-data.md.
#   irltt train few_descriptions --data.train products.csv
model: google/flan-t5-small  # with a GPU, add --model google/flan-t5-base
model_init_kwargs: {dropout_rate: 0}  # the copies below do its job
output_dir: runs/few_descriptions
# No row is held out, since so few descriptions are all needed, and the judge checks every new text.
data: {train: null}
describe: true
# Unless the descriptions restate their columns, a chat model writes. The stages below then run only for a large
# catalogue, where they train the small model on that one's checked texts.
writer: auto

seed: 0
num_beams: 1
per_device_train_batch_size: 8
lr_scheduler_type: linear
warmup_steps: 4
save_steps: 50
save_total_limit: 1
logging_steps: 10
load_best_model_at_end: false

stages:
  mle:
    swapped_copies: 800
    max_steps: 100
    learning_rate: 1e-3
  irl:
    reward_funcs: [recall, precision, concision, voice]
    reward_targets: {recall: 0.99, precision: 0.99}  # people's descriptions fall short of these
    min_rounds: 2  # a weight update takes as long as four steps
    num_weight_samples: 8
    max_steps: 20
    learning_rate: 5e-5
