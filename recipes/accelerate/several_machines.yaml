# Two machines with four GPUs each. They need not share a disk. On each of them:
#   accelerate launch --config_file recipes/accelerate/several_machines.yaml \
#     --machine_rank 0_OR_1 --main_process_ip ADDRESS_OF_MACHINE_0 -m irltt train RECIPE
# Without GPUs, add --num_processes 2 --mixed_precision no. Keep MULTI_GPU, since MULTI_CPU leaves the launch to MPI.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
mixed_precision: bf16
num_machines: 2
num_processes: 8
machine_rank: 0
main_process_port: 29500
rdzv_backend: static
same_network: true
gpu_ids: all
use_cpu: false
