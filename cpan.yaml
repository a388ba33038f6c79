# The search space of "Improving Attention Mechanism in Graph Neural Networks via Cardinality
# Preservation". Every variant is given the same samples.
#
#   gnnx tune --space cpan.yaml
#   gnnx tune --space cpan.yaml --set dataset=MUTAG
#
# Epochs, folds, width and learning rate are the dataset's defaults: the paper's for real sets.
dataset: cardinality
aggregator: {grid: [original, additive, scaled, f-additive, f-scaled]}
attention: {grid: [gat, bilinear]}
batch_size: {choice: [32, 128]}
dropout: {choice: [0, 0.5]}
weight_decay: {uniform: [0, 1e-3]}
search:
  samples: 2
