#!/usr/bin/env bash
# Usage: slurm_cluster.sh SRUN_ARGUMENT...
# Runs one job under Slurm, on two hosts that are namespaces joined by a veth pair. The daemons keep
# their files in ./slurm. They all live in one PID namespace, and so end with this script.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
if [ $$ != 1 ]; then
    exec unshare --pid --fork --kill-child --mount-proc --net --uts --ipc bash "$0" "$@"
fi

state=$PWD/slurm
mkdir "$state" "$state/controller"
printf '%s\n' '127.0.0.1 localhost' '192.0.2.1 node1' '192.0.2.2 node2' >"$state/hosts"
mount --bind "$state/hosts" /etc/hosts
(umask 077 && head -c 128 /dev/urandom >"$state/key")

export SLURM_CONF=$state/slurm.conf
cat >"$SLURM_CONF" <<EOF
ClusterName=test
SlurmctldHost=node1
SlurmUser=root
AuthType=auth/munge
StateSaveLocation=$state/controller
SlurmdSpoolDir=/run/spool.%n
SlurmdPidFile=/run/slurmd.%n.pid
TmpFS=/run/tmp
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=pmix
MailProg=/bin/true
MessageTimeout=60
ReturnToService=2
SlurmdParameters=config_overrides
NodeName=node[1-2] CPUs=2 State=IDLE
PartitionName=all Nodes=ALL Default=YES State=UP
EOF

until_true() {
    for _ in $(seq 1200); do
        "$@" && return
        sleep 0.05
    done
    echo "gave up waiting for: $*" >&2
    tail -n 20 "$state"/*.log >&2
    exit 1
}

# Each host has its own name, network, shared memory, /run and MUNGE daemon.
boot() {
    hostname "$1"
    mount -t tmpfs -o mode=755 tmpfs /run
    mount -t tmpfs tmpfs /dev/shm
    mkdir /run/munge /run/tmp
    cp -p "$state/key" /run/munge/key
    munged --key-file /run/munge/key --seed-file /run/munge/seed --log-file /run/munge/log
    touch "$state/$1.is_up"
}
export -f boot
export state
unshare --net --uts --ipc --mount bash -ec 'boot node2; exec sleep infinity' &
node2=$!
on_node2() { nsenter --target "$node2" --net --uts --ipc --mount --wd "$@"; }
until_true test -e "$state/node2.is_up"
boot node1
ip link add cable type veth peer name cable netns "$node2"
connect() { printf '%s\n' "address add $1/24 dev cable" 'link set cable up' 'link set lo up'; }
connect 192.0.2.1 | ip -batch -
connect 192.0.2.2 | on_node2 ip -batch -

slurmctld -D -i >"$state/slurmctld.log" 2>&1 &
until_true scontrol ping >/dev/null
slurmd -D >"$state/node1.log" 2>&1 &
on_node2 slurmd -D >"$state/node2.log" 2>&1 &
both_are_up() { [ "$(scontrol show nodes | grep -c 'Version=')" = 2 ]; }
until_true both_are_up

OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp srun --nodes 2 "$@"
