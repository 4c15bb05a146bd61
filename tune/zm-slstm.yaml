# A space for ZM-SLSTM that also looks at the optimiser.
components: [4, 16, 64, 150]
hidden: [8, 16, 32]
layers: 1..3
input_dropout: 0..0.5
learning_rate: 0.0005..0.01 log
weight_decay: 0.1..5 log
