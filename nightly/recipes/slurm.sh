#!/bin/sh
# Runs a job as a Slurm array, and waits for it. It fails if any shard does.
#
#     slurm.sh nightly.yaml 8 --partition=gpu --gres=gpu:1
#
# What follows the number of shards goes to sbatch. The nodes need tank on their PATH, the file at
# the same path, and TANK_HOME on a disk of their own. They inherit this environment.
set -eu

[ $# -ge 2 ] || {
  echo "usage: $0 CONFIG.yaml SHARDS [SBATCH OPTION]..." >&2
  exit 2
}
TANK_CONFIG=$(realpath -- "$1")
TANK_SHARDS=$2
shift 2
TANK_SNAPSHOT=$(tank nightly "$TANK_CONFIG" --pin)
TANK_RUN_ID=${TANK_RUN_ID:-$(date -u +%F-%H%M%S)}
export TANK_CONFIG TANK_SHARDS TANK_SNAPSHOT TANK_RUN_ID

echo "Run $TANK_RUN_ID, of $TANK_SNAPSHOT"
exec sbatch --wait --job-name=tank --array="0-$((TANK_SHARDS - 1))" --output=tank-%A-%a.log "$@" <<'SHARD'
#!/bin/sh
exec tank nightly "$TANK_CONFIG" --snapshot "$TANK_SNAPSHOT" --run-id "$TANK_RUN_ID" \
  --shard "$SLURM_ARRAY_TASK_ID/$TANK_SHARDS"
SHARD
