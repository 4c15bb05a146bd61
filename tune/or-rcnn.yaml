# A space for OR-RCNN that looks at regularisation. Without --space, the search is over the paper's
# hidden, repeats and split_ratio.
protein_width: [64, 128, 256]
head_widths: [[200, 56], [400, 112]]
noise: 0.2..1
memory_dropout: [0.1, 0.3, 0.5]
learning_rate: {low: 0.002, high: 0.015, log: true}
