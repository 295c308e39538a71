"""Who sees what in a round."""

from secagg_bench.report.document import Diagram, Stage


def who_sees_what(radio: bool) -> Diagram:
    """With `radio`, it also speaks of the schemes that add updates over the air."""
    sent = "Each update is sent as bytes, in the clear or under a mask."
    heard = "An outsider reads every byte that is not encrypted."
    if radio:
        sent = "Each update is sent as bytes, clear or masked, or as a signal that adds in the air."
        heard = "An outsider reads unencrypted bytes, and hears a mix of signals on each antenna."
    stages = [
        Stage(
            "Clients",
            "Each turns its private records into an update to the model.",
            "A colluding client gives the server its own update and keys.",
            private=True,
        ),
        Stage("Uplink", sent, heard),
        Stage(
            "Server",
            "It combines what arrives. Secure aggregation should leave it the mean alone.",
            "A curious server keeps all that it receives. An active one also lies, or picks the "
            "model or the clients.",
        ),
        Stage(
            "The mean",
            "The average of the updates, which the server applies to the model.",
            "The server learns it under every scheme, and it can give records away.",
        ),
        Stage(
            "Broadcast model",
            "The new model goes back to the clients for the next round.",
            "Whoever gets two models in a row sees the step that the mean caused.",
        ),
    ]
    return Diagram("One round, and who sees what at each stage.", stages)
