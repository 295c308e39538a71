"""The wire that records a simulated protocol, and the judge that replays it. See docs/wire.md."""
