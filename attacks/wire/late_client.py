"""The late client: the server calls its target dropped, rebuilds its key, then reads its upload.

The key strips every pair mask. Under a single mask that is the input; a self mask still hides
it, because nobody releases a seed share for a dropped client. Signatures are no defence, since
every client is told the same lie.
"""

from functools import partial

from secagg_bench.attacks.wire.lying_server import LyingServer
from secagg_bench.protocol import StandIn


def late_client(target: int) -> StandIn:
    """A server that keeps the target's upload and says that it never came."""
    return partial(_LateClientServer, target)


class _LateClientServer(LyingServer):
    def advance(self) -> dict[int, bytes]:
        self.uploaders.discard(self.target)
        return super().advance()
