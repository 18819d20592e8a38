scheduler: lsf
platform: linux/amd64
submit_command: bsub -env none
node_cache: /local
node_cache_size: 20G
lsf: {host_group: gpu_hosts, select: avx2, options: -sp 10}
