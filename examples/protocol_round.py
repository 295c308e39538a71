"""One round of the masking protocol, stage by stage.

Clients 0, 1 and 2 each hold two numbers. The threshold is 2, and client 2 drops out before it
uploads.
"""

import numpy as np

from secagg_bench.protocol import FixedPoint, Parameters, Server, messages
from secagg_bench.protocol.rounds import make_clients
from secagg_bench.protocol.words import unpack

updates = np.array([[1.0, -2.0], [3.0, 5.0], [7.0, 7.0]])

# Four bits for the range ±7 give a step of 1. Sums lie within ±21, so the modulus R is 64.
code = FixedPoint(clients=3, dimension=2, clip=7, bits=4)
inputs = [code.encode(i, update) for i, update in enumerate(updates)]
assert inputs[0].tolist() == [1, 62, 1]  # −2 is 62 modulo 64; the last entry is the weight

parameters = Parameters(clients=3, length=code.length, modulus_bits=code.modulus_bits, threshold=2)
clients, _ = make_clients(parameters, seed=0)
server = Server(parameters)

# advertise_keys. Each client sends two public keys: one to receive shares, one to agree masks.
for client in clients:
    server.receive(client.advertise_keys())

# share_keys. Each client gets the roster of keys. It splits its private mask key and a random
# self-mask seed into three Shamir shares each, keeps one pair, and seals a pair for each peer.
rosters = server.advance()
for i in (0, 1, 2):
    server.receive(clients[i].share_keys(rosters[i]))

# masked_input. The server forwards the sealed shares. Each pair of clients derives a seed from
# their keys and stretches it into a mask m. With b the self mask:
#     y0 = x0 + b0 + m01 + m02        y1 = x1 + b1 − m01 + m12        client 2 is silent
inboxes = server.advance()
uploads = [clients[i].masked_input(inboxes[i], inputs[i]) for i in (0, 1)]
for upload in uploads:
    server.receive(upload)
_, message = messages.parse(parameters, uploads[0])
print(unpack(message.vector, code.length, code.modulus_bits))  # uniform, whatever x0 is

# unmasking. In y0 + y1, m01 has cancelled, but b0, b1, m02 and m12 are left. So each survivor
# releases shares of the survivors' seeds and of client 2's key: never both for one client.
lists = server.advance()
for i in (0, 1):
    answer = clients[i].unmasking(lists[i])
    _, release = messages.parse(parameters, answer)
    assert (set(release.seed_shares), set(release.key_shares)) == ({0, 1}, {2})
    server.receive(answer)

# Two shares rebuild each secret. Were client 2's upload to arrive now, b2 would still hide it.
total, contributors = server.finish()
mean, weight = code.decode(total, len(contributors))
assert mean.tolist() == [2.0, 1.5]
print(mean)
