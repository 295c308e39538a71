# Texts or chats, and a pretrained language model. Needs the `hf` extra; see docs/data.md.
_target_: secagg_bench.workloads.text.TextWorkload
