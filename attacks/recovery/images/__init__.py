"""Images from the updates of a classifier."""
