# The extractors of the paper's appendix A.3, as one model for its four slots.
task: extractor
model: distilbert/distilbert-base-cased-distilled-squad
output_dir: runs/wikiperson/extractor
data: {train: train_P.pkl, validation: valid_P.pkl, test: test_P.pkl}
fallback_data: {train: valid_P.pkl, validation: 0.1, test: test_half_P.pkl}

slots: [Name_ID, place of birth, place of death, country of citizenship]
seed: 0
num_train_epochs: 1
learning_rate: 5e-5
train_sampling_strategy: group_by_length
