#!/usr/bin/env bash
# From the checkout, with irltt's environment active:
#   sbatch recipes/accelerate/train.slurm RECIPE [--key value ...]
# Submit the same line again to go on after the time limit.
#SBATCH --job-name=irltt
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --time=04:00:00
#SBATCH --signal=TERM@300
set -euo pipefail

export MAIN_NODE
MAIN_NODE=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)

# In single quotes, so that each node fills in its own rank.
srun bash -c 'exec accelerate launch --config_file recipes/accelerate/several_machines.yaml \
  --num_machines "$SLURM_NNODES" --num_processes "$((SLURM_NNODES * SLURM_GPUS_ON_NODE))" \
  --machine_rank "$SLURM_NODEID" --main_process_ip "$MAIN_NODE" -m irltt train "$@"' irltt "$@"
