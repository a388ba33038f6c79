# Beyond the paper: every built-in aggregator, with the features, depth, width and readout.
#
#   gnnx tune --space wide.yaml --set splits=ENZYMES_splits.json
#   gnnx tune --space wide.yaml --set dataset=NCI1 --set features=labels   # it has no attributes
dataset: ENZYMES
aggregator:
  choice: [original, additive, scaled, f-additive, f-scaled, sum, mean, max, attention, conv]
attention: {choice: [gat, bilinear]}
features: {choice: [labels, standardised]}
layers: {integer: [2, 6]}
hidden: {choice: [32, 64, 128]}
readout: {choice: [normalised, mean]}
lr: {loguniform: [1e-3, 1e-2]}
dropout: {choice: [0, 0.5]}
epochs: 120
search:
  samples: 12
