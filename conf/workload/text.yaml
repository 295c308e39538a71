# Texts and a pretrained language model. Needs the `hf` extra; see docs/text.md.
_target_: secagg_bench.workloads.text.TextWorkload
path: null  # one record a line, CSV or JSON Lines; null is Python's own documentation
column: null  # of the texts in CSV or JSON Lines; null is "text"
label: null  # a column of classes, which makes the model a classifier
client: null  # a column that says who holds each text
length: 32  # tokens kept of each text
model: distilbert/distilgpt2  # a hub name, a folder, or {_target_: my_models.Net, ...}
tokenizer: null  # a hub name or a folder; null is the model's
objective: auto  # causal or masked; auto is what the architecture was made for
clients: 20  # clients in a round
samples: 4  # texts per client
train: null  # patterns of the parameters to train and send, as in "*.attn"; null is all
lora_rank: null  # train and send LoRA adapters of this rank, and a classifier's head
local_steps: 1  # steps of full-batch SGD; the update is the mean of their gradients
local_epochs: 1  # passes over a client's texts, in batches
batch_size: null  # null is all of a client's texts
learning_rate: 0.001  # of the local steps
momentum: 0.0  # of the local steps
dirichlet: null  # concentration of each client's label mix (small is skewed); null is IID
imbalance: 0.0  # spread of the clients' sizes: the standard deviation of their logarithm
overlap: false  # true lets clients share texts, so any number of clients fits
fewer_clients: false  # true lowers clients to as many as the data fills
epochs: 0  # of training on public texts before the round
