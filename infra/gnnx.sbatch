#!/usr/bin/env bash
# One search or suite, with a Ray worker on each node. gnnx must be on the PATH of all of them.
#
#     sbatch infra/gnnx.sbatch tune --space cpan.yaml --set dataset=MUTAG
#     sbatch --nodes 4 --gpus-per-node 2 infra/gnnx.sbatch eval --suite argumentation --train
#
# Results go to runs/slurm-JOB, or to the --out that you add. A requeued job resumes.
#
#SBATCH --job-name=gnnx
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --mem=16G
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
: "${SLURM_JOB_ID:?start this script with sbatch}" "${1:?give a command, such as tune --space cpan.yaml}"

# Other users can reach these nodes. The token is this job's alone, and is in no file or argument.
RAY_AUTH_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token
# Jobs may share a node, so each has a port of its own.
address=${HEAD_HOST:-$SLURMD_NODENAME}:$((20000 + SLURM_JOB_ID % 10000))

gnnx cluster head --address "$address" --cpus 0 --gpus 0 &
head=$!
# The job outlives a worker, whose trials are then run elsewhere.
srun --export=ALL --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit=0 --wait=0 \
    gnnx cluster worker --address "$address" --cpus "$SLURM_CPUS_PER_TASK" &
workers=$!

stop() {
    set +e
    # srun answers a signal by killing its tasks, which then could not tidy up.
    scancel --signal=TERM "$SLURM_JOB_ID.0"
    wait "$workers"
    kill "$head"
    wait "$head"
}
trap stop EXIT

gnnx cluster status --address "$address" --workers "$SLURM_JOB_NUM_NODES" --timeout 600
gnnx "$1" --address "$address" --out "runs/slurm-$SLURM_JOB_ID" --resume "${@:2}"
