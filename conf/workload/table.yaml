# Your own table, in a CSV file.
_target_: secagg_bench.workloads.tables.TableWorkload
path: null  # the file, which has a header
label: label  # the column of classes
client: null  # a column that says who holds each row
ignore: null  # columns to leave out, as in [id,date]
categorical: null  # columns to read as categories, whatever they hold
decimal: null  # point or comma; null is the one that fits the file
clients: 20  # clients in a round
samples: 4  # rows per client
model: mlp  # mlp, linear, or {_target_: my_models.Net, ...}
train: null  # patterns of the parameters to train and send, as in [fc.*,-*.bias]; null is all
lora_rank: null  # train and send LoRA adapters of this rank, and the head
local_steps: 1  # steps of full-batch SGD; the update is the mean of their gradients
local_epochs: 1  # passes over a client's rows, in batches
batch_size: null  # null is all of a client's rows
learning_rate: 0.1  # of the local steps
momentum: 0.0  # of the local steps
dirichlet: null  # concentration of each client's label mix (small is skewed); null is IID
imbalance: 0.0  # spread of the clients' sizes: the standard deviation of their logarithm
overlap: false  # true lets clients share rows, so any number of clients fits
fewer_clients: false  # true lowers clients to as many as the data fills
epochs: 0  # of training on public rows before the round; 0 is an untrained model
