# @package _global_
# A pretrained ResNet-18 on photos, which needs the `hf` extra, and an MLP on the rows of a table.
hydra:
  sweeper:
    params:  # for every part
      scheme: secagg
      attack: curious_server

trials: 1
study:
  title: Photos and table rows out of a secure sum
  layout: trends
  workers: 2
  parts:
    photos, by cohort size:
      - &photos workload=sample_photos
      - &resnet workload.model=microsoft/resnet-18
      - &stage workload.train='*.stages.2.*'  # a fifth of the network, to keep the study short
      - workload.clients=5,20,80
    photos, after local training:
      [*photos, *resnet, *stage, &ten workload.clients=10, workload.local_steps=4, "workload.learning_rate=0.001,0.01,0.1"]
    photos, through LoRA adapters: [*photos, *resnet, workload.lora_rank=8, "workload.clients=5,20,80"]
    photos, under noise:
      [*photos, *resnet, *stage, *ten, &noisy scheme=secagg_dp, &noise "scheme.noise_multiplier=0.001,0.03,1"]

    rows, by cohort size:
      - &rows workload=sample_table
      - &one workload.samples=1
      - &thrice trials=3
      - workload.clients=3,10,30,100
    rows, after local training: [*rows, *one, *thrice, *ten, "workload.local_steps=1,4,16"]
    rows, through LoRA adapters: [*rows, *one, *thrice, *ten, "workload.lora_rank=1,4,16"]
    rows, under noise: [*rows, *one, *thrice, *ten, *noisy, *noise]
