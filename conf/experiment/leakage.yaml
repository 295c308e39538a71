# @package _global_
study:
  title: From leaked vectors to leaked data
  layout: leakage
  workers: 2
  parts:
    schemes:
      - &all scheme=plain,ota_gaussian,ota_optimized,ota_perturbed,ota_masked,secagg_single_mask,secagg_plus,secagg_compressed,secagg,local_dp,secagg_dp,ota_dp
      - attack=eavesdropper,eavesdropper_array,curious_server,collusion,imprint,disaggregation
    # Dead models and traps need ReLUs. The Gaussian matrix cannot be stored at this model's size.
    dead models:
      - scheme=plain,ota_optimized,ota_perturbed,ota_masked,secagg_single_mask,secagg_plus,secagg_compressed,secagg,local_dp,secagg_dp,ota_dp
      - attack=model_inconsistency,trap_weights
      - workload.model=mlp
    # One run gives a bound at the stated confidence, and a mean of bounds would not.
    audit: [*all, attack=audit, trials=1]
    # On digital links an eavesdropper sees what the server does.
    audit, outsider:
      - scheme=ota_gaussian,ota_optimized,ota_perturbed,ota_masked,ota_dp
      - attack=audit
      - attack.view=eavesdropper
      - trials=1

    decibels:
      - scheme=ota_perturbed
      - scheme.sigma=0.1,0.3,1,1.5,3,10
      - attack=eavesdropper_array
    bins: [scheme=secagg, attack=imprint, "attack.bins=16,32,64,128,256,512"]
    rounds:
      - scheme=secagg
      - attack=disaggregation
      - attack.rounds=5,10,20,30,40
      - federation.learning_rate=0,0.02,0.1

    against dead models:
      - scheme=secagg
      - attack=model_inconsistency
      - workload.model=mlp
      - scheme.bind_model=false,true
    against imprint: [scheme=secagg, attack=imprint, "federation.inspect_model=false,true"]
    traps against inspection:
      - scheme=secagg
      - attack=trap_weights
      - workload.model=mlp
      - federation.inspect_model=false,true
    against disaggregation: [scheme=secagg, attack=disaggregation, "federation.group_size=1,4"]

    networks:
      - scheme=plain,ota_perturbed,secagg
      - attack=eavesdropper
      - attack.antennas=4
      - attack.recovery=analytic,matching
      - attack.iterations=200
      - workload.model=mlp,conv,conv_pooled
      - workload.clients=4
      - workload.samples=2
    local steps: [&few "scheme=plain,ota_optimized,secagg", &array attack=eavesdropper_array, workload.local_steps=5]
    skewed labels: [*few, *array, workload.dirichlet=0.1]
    trained model: [*few, *array, workload.epochs=20]
    larger batches: [*few, *array, workload.samples=16]
