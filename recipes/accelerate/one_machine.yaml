# One machine with several GPUs:
#   accelerate launch --config_file recipes/accelerate/one_machine.yaml --num_processes 4 -m irltt train RECIPE
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
mixed_precision: bf16
num_machines: 1
num_processes: 2
machine_rank: 0
gpu_ids: all
use_cpu: false
