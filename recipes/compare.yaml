# Does learning the weights pay on your data? From one warm start: more maximum likelihood, RL with equal weights on the
# rewards as they are and standardised, and IRL with each learner.
# Run it with --data.train FILE; run it again to go on, or after adding a stage.
model: google/flan-t5-small
data: {validation: 0.1, test: 0.1}
scoring:
  metrics: [parent, omissions]
  compare: {irl: [more_mle, rl, equal], irl_paper: [more_mle, rl, irl], irl_shortfall: [more_mle, rl, irl]}

protocol: e2e
reward_funcs: [recall, precision, repetition, parent]
num_train_epochs: 3

stages:
  mle: {}
  more_mle: {stage: mle, from: mle}
  rl: {from: mle}
  equal: {stage: irl, from: mle, weight_learning_rate: 0}
  irl: {from: mle}
  irl_paper: {stage: irl, from: mle, weight_learner: paper}
  irl_shortfall: {stage: irl, from: mle, weight_learner: shortfall, weight_learning_rate: 0.3}
