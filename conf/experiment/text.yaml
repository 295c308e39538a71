# @package _global_
# Needs the `hf` extra. The attack reads the first two blocks alone, so only their attention is sent.
trials: 1
study:
  title: Sentences out of a secure sum
  layout: trends
  workers: 2
  parts:
    cohort size:
      - &secagg scheme=secagg
      - &server attack=curious_server
      - &text workload=text
      - &length workload.length=16
      - &samples workload.samples=1
      - &train workload.train='*.h.[01].attn'
      - workload.clients=4,16,64
    noise:
      - scheme=secagg_dp
      - *server
      - *text
      - *length
      - *samples
      - *train
      - &clients workload.clients=16
      - scheme.noise_multiplier=0.001,0.03,1
    local training:
      - *secagg
      - scheme.clip_margin=100  # large steps make some clients' updates far larger than the rest
      - *server
      - *text
      - *length
      - *samples
      - *train
      - *clients
      - workload.local_steps=4
      - workload.learning_rate=0.001,0.1
    adapters: [*secagg, *server, *text, *length, *samples, workload.lora_rank=8, "workload.clients=16,200"]
